/** Panels of cells, with hover, click and lasso. */

import type { Card } from "./card";
import { clamp, svg } from "./dom";
import { type Box, type Dots, type Painter, place } from "./painter";
import { EXTENT, type Field, type Plane, type Where } from "./payload";
import { cellTable, type Table } from "./saving";
import type { Store } from "./store";
import { colours, mix } from "./theme";

export interface Panel {
  box: Box;
  plane: Plane;
  /** The cells shown, and the rule that gives them. */
  cells: Uint32Array;
  where: Where;
  field: Field;
  /** The panel's own labels for its table, where they are not those in use. */
  labels?: Field;
  shaded?: boolean;
  /** Paler cells behind the others, for context. */
  backdrop?: Uint32Array;
  radius?: number;
}

const REACH = 9;
const RARE = 0.05;

function inner({ x, y, width, height }: Box): Box {
  const margin = clamp(width * 0.06, 4, 14);
  return { x: x + margin, y: y + margin, width: width - 2 * margin, height: height - 2 * margin };
}

export function dotRadius(box: Box, cells: number): number {
  const largest = clamp(box.width / 55, 1.2, 3.2);
  return clamp(0.3 * Math.sqrt((box.width * box.height) / (cells || 1)), 0.8, largest);
}

/** The order of drawing: rare groups and high values last, so that the rest do not bury them. */
function stacked(cells: Uint32Array, field: Field): Uint32Array {
  const { codes } = field;
  const size = field.kind === "scale" ? 256 : field.names.length + 1;
  const tally = new Uint32Array(size);
  for (let i = 0; i < cells.length; i++) tally[codes[cells[i]]]++;
  const levels = tally.map((members, code) =>
    field.kind === "scale" || !code ? code : members < RARE * cells.length ? 2 : 1,
  );
  if (levels.every((level, code) => level === 1 || !tally[code])) return cells;
  const starts = new Uint32Array(258);
  tally.forEach((members, code) => {
    starts[levels[code] + 1] += members;
  });
  for (let level = 1; level < starts.length; level++) starts[level] += starts[level - 1];
  const order = new Uint32Array(cells.length);
  for (let i = 0; i < cells.length; i++) order[starts[levels[codes[cells[i]]]]++] = cells[i];
  return order;
}

function contains(polygon: number[][], x: number, y: number): boolean {
  let inside = false;
  for (let i = 0, j = polygon.length - 1; i < polygon.length; j = i++) {
    const from = polygon[i];
    const to = polygon[j];
    if (from[1] > y === to[1] > y) continue;
    if (x < from[0] + ((y - from[1]) * (to[0] - from[0])) / (to[1] - from[1])) inside = !inside;
  }
  return inside;
}

export class Scatter {
  private panels: Panel[] = [];
  private lasso: { panel: Panel; path: number[][] } | null = null;
  private readonly store: Store;

  constructor(private readonly card: Card) {
    this.store = card.store;
    card.stage.addEventListener("pointerdown", (event) => this.press(event));
    card.stage.addEventListener("pointermove", (event) => this.move(event));
    card.stage.addEventListener("pointerup", (event) => this.release(event));
    card.stage.addEventListener("pointercancel", () => {
      this.lasso = null;
    });
  }

  show(panels: Panel[]): void {
    for (const panel of panels.filter(({ plane }) => plane.missing.length)) {
      const missing = new Set(panel.plane.missing);
      if (panel.cells.some((cell) => missing.has(cell))) {
        panel.cells = panel.cells.filter((cell) => !missing.has(cell));
      }
    }
    this.panels = panels;
    const outline = ({ box }: Panel) =>
      `M${box.x + 0.5} ${box.y + 0.5}h${box.width - 1}v${box.height - 1}h${1 - box.width}z`;
    const d = panels.map(outline).join("");
    this.card.add("path", { d, fill: "none", stroke: this.store.theme.line });
    this.card.paint((painter) => {
      for (const panel of panels) this.paint(painter, panel);
    });
  }

  /** Names the two axes inside a panel's corner. */
  axes({ box, plane }: Panel): void {
    const style = { fill: this.store.theme.muted, "font-size": 10 };
    const [x, y] = [box.x + 9, box.y + box.height - 9];
    this.card.text(`${plane.axes[0]} →`, x + 8, y, "start", style);
    const transform = `rotate(-90 ${x} ${y - 8})`;
    this.card.text(`${plane.axes[1]} →`, x, y - 8, "start", { ...style, transform });
  }

  /** The drawn cells of some panels, with true coordinates to the digits that a plane keeps. */
  table(panels = this.panels): Table {
    const { store } = this;
    const own = store.data.own.map((name) => store.groups(name));
    return panels.flatMap(({ cells, plane, field, where, labels }, i) => {
      const order = cells.toSorted();
      const ranges = plane.ranges[plane.ranges.length > 1 ? where[0][1] - 1 : 0];
      const coordinates = (cell: number) =>
        ranges.map(([low, high], axis) => {
          const step = (high - low) / EXTENT;
          const digits = step ? clamp(Math.ceil(-Math.log10(step)), 0, 20) : 6;
          return Number((low + (axis ? plane.y : plane.x)[cell] * step).toFixed(digits));
        });
      const [header, ...rows] = cellTable(store, order, [...own, field, labels ?? field]);
      const placed = rows.map((row, at) => [...row, ...coordinates(order[at])]);
      return i ? placed : [[...header, "x", "y"], ...placed];
    });
  }

  private paint(painter: Painter, panel: Panel): void {
    const { theme, selected } = this.store;
    const { field, plane, backdrop } = panel;
    const ground = panel.shaded ? theme.shade : theme.panel;
    const full = colours(field, theme);
    const radius = panel.radius ?? dotRadius(panel.box, panel.cells.length);
    const layer = (cells: Uint32Array, style: Partial<Dots>) =>
      painter.dots({
        ...{ box: inner(panel.box), plane, cells, codes: field.codes },
        ...{ colours: full, radius, opacity: 0.88, ...style },
      });
    const paled = (share: number) => full.map((colour) => mix(colour, ground, share));
    painter.fill(panel.box, ground);
    if (backdrop) layer(backdrop, { colours: paled(selected ? 0.88 : 0.72) });
    const cells = stacked(panel.cells, field);
    if (!selected) {
      layer(cells, {});
      return;
    }
    const chosen = cells.filter((cell) => selected[cell]);
    layer(cells, { colours: paled(theme.dark ? 0.68 : 0.76) });
    if (chosen.length < 200) {
      layer(chosen, {
        colours: full.map(() => theme.ink),
        radius: radius + Math.min(0.9, radius / 3),
        opacity: 1,
      });
    }
    layer(chosen, { opacity: 1 });
  }

  private panelAt([x, y]: number[]): Panel | undefined {
    return this.panels.find(
      ({ box }) => x >= box.x && x < box.x + box.width && y >= box.y && y < box.y + box.height,
    );
  }

  private nearest(panel: Panel, [x, y]: number[]): number | undefined {
    const box = inner(panel.box);
    let found: number | undefined;
    for (const cells of [panel.cells, panel.backdrop ?? []]) {
      let least = REACH ** 2;
      for (const cell of cells) {
        const [cellX, cellY] = place(box, panel.plane, cell);
        const distance = (cellX - x) ** 2 + (cellY - y) ** 2;
        if (distance < least) [found, least] = [cell, distance];
      }
      if (found !== undefined) break;
    }
    return found;
  }

  private press(event: PointerEvent): void {
    const point = this.card.pointer(event);
    const panel = this.panelAt(point);
    if (!panel || event.button || this.card.isMark(event.target)) return;
    this.lasso = { panel, path: [point] };
    this.card.stage.setPointerCapture(event.pointerId);
  }

  private move(event: PointerEvent): void {
    const { card, lasso } = this;
    const point = card.pointer(event);
    if (lasso) {
      const [x, y] = lasso.path[lasso.path.length - 1];
      if (Math.hypot(point[0] - x, point[1] - y) > 3) lasso.path.push(point);
      card.tip(null);
      card.overlay.replaceChildren(svg("polygon", { points: lasso.path.join(" ") }));
      return;
    }
    const panel = card.isMark(event.target) ? undefined : this.panelAt(point);
    const cell = panel && this.nearest(panel, point);
    card.stage.style.cursor = panel ? "crosshair" : "";
    card.overlay.replaceChildren();
    if (!panel || cell === undefined) return;
    for (const other of this.panels.filter(({ cells }) => cells === panel.cells)) {
      const [cx, cy] = place(inner(other.box), other.plane, cell);
      card.overlay.append(svg("circle", { cx, cy, r: 5 }));
    }
    card.tip(this.store.describe(cell, panel.field), point);
  }

  private release(event: PointerEvent): void {
    if (!this.lasso) return;
    const { panel, path } = this.lasso;
    const { store } = this;
    const { plane, where } = panel;
    this.lasso = null;
    this.card.overlay.replaceChildren();
    if (path.length < 3) {
      const cell = this.nearest(panel, path[0]);
      if (cell !== undefined) {
        store.select({ title: store.data.names[cell] }, event.shiftKey, Uint32Array.of(cell));
      } else if (!event.shiftKey) store.clear();
      return;
    }
    const box = inner(panel.box);
    const polygon = path.map(([x, y]) => [
      ((x - box.x) / box.width) * EXTENT,
      (1 - (y - box.y) / box.height) * EXTENT,
    ]);
    const cells = panel.cells.filter((cell) => contains(polygon, plane.x[cell], plane.y[cell]));
    const lasso = { plane: plane.name, polygon };
    store.select({ title: "Lasso", groups: [where], lasso }, event.shiftKey, cells);
  }
}

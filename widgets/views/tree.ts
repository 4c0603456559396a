/** The lineage tree: time from left to right, states sized by cells, edges by support. */

import { Card, type View } from "../core/card";
import { LINEAGE, TIME } from "../core/course";
import { cellCount, clamp, count, percent, shorten, ticks, widest } from "../core/dom";
import type { Cells, Plane } from "../core/payload";
import type { Store } from "../core/store";
import { colours } from "../core/theme";

export const STATE = "state";

interface Edge {
  /** Indices into the states. */
  parent: number;
  child: number;
  weight: number;
  support: number;
}

export interface TreeData extends Cells {
  /** In the order of the names of the field "state". */
  states: { time: number; cells: number; y: number; lineage: number; support: number | null }[];
  edges: Edge[];
  plane: Plane;
  narrative: string;
  audit: string;
  /** The support below which an edge is dashed. */
  supported: number;
  /** The lineages that have drivers, and the gene to draw over time if none has. */
  drivable: string[];
  first: [string] | [];
}

/** The lineages whose drivers the page holds or can ask for. */
export const offered = (store: Store<TreeData>) =>
  store.data.drivable.filter((name) => store.live || store.drivers.has(name));

export function tree(store: Store<TreeData>): View {
  const { states, edges } = store.data;
  const field = store.groups(STATE);
  const labels = store.groups(TIME).names;
  const card = new Card(store, "tree", "Lineage tree", () => [
    ["parent", "child", "weight", "support"],
    ...edges.map((e) => [field.names[e.parent], field.names[e.child], e.weight, e.support]),
  ]);
  card.note("Areas are numbers of cells. Click a state for its markers and cells.");
  // The first tip stands in the middle of its row.
  const tips = Math.round(0.5 / Math.min(...states.map(({ y }) => y)));
  const lineageOf = (state: number) => store.groups(LINEAGE).names[states[state].lineage];
  // The column says the time, and so tells apart the states that have their lineage's name.
  const short = field.names.map((name, i) =>
    name.startsWith(`${lineageOf(i)} (`)
      ? lineageOf(i)
      : name.replace(`${labels[states[i].time]} `, ""),
  );
  const largest = Math.max(...states.map(({ cells }) => cells));

  function draw(): number {
    const { theme } = store;
    const palette = colours(field, theme);
    const selected = store.shares(field);
    const margin = clamp(
      widest([...short, ...labels], 12) / 2 + 4,
      24,
      card.width / labels.length / 2,
    );
    const across = (card.width - 2 * margin) / (labels.length - 1);
    const down = clamp(440 / tips, 40, 100);
    const biggest = Math.min(20, (down - 16) / 2, across / 2.6);
    const bottom = 26 + tips * down;
    const xOf = (time: number) => margin + time * across;
    const centre = (state: number) => [xOf(states[state].time), 20 + states[state].y * tips * down];
    const stroke = (support: number) => ({
      "stroke-width": 1 + 4 * support,
      "stroke-dasharray": support < store.data.supported ? "4 4" : undefined,
      "stroke-opacity": store.selected ? 0.3 : 0.55,
      fill: "none",
    });
    const size = across > widest(labels, 12) + 4 ? 12 : 10;
    ticks(labels, across, size).forEach((label, time) => {
      card.rect({ x: xOf(time) - 0.5, y: 20, width: 1, height: bottom - 20 }, theme.shade);
      card.text(label, xOf(time), 8, "middle", { "font-size": size });
    });
    const names = shorten(short, Math.min(across - 4, 2 * margin + 20), 10);
    for (const { parent, child, weight, support } of edges) {
      const [[x1, y1], [x2, y2]] = [centre(parent), centre(child)];
      const d = `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}`;
      card.mark(card.add("path", { d, stroke: palette[child + 1], ...stroke(support) }), [
        `${field.names[parent]} → ${field.names[child]}`,
        `weight ${weight.toFixed(2)}, support ${percent(support)}`,
      ]);
    }
    states.forEach(({ cells, time, support }, state) => {
      const [cx, cy] = centre(state);
      const r = Math.max(3, biggest * Math.sqrt(cells / largest));
      const [title, fill, share] = [field.names[state], palette[state + 1], selected(state + 1)];
      card.add("circle", { cx, cy, r: r + 1.5, fill: theme.paper });
      card.mark(
        card.add("circle", { cx, cy, r, fill, "fill-opacity": store.selected ? 0.4 : 1 }),
        [
          title,
          `${cellCount(cells)} at ${labels[time]}`,
          ...(support === null ? [] : [`support ${percent(support)}`]),
        ],
        (add) => {
          const lineage = lineageOf(state);
          if (!add && offered(store).includes(lineage)) store.set({ lineage });
          store.select({ title, groups: [[[STATE, state + 1]]] }, add);
        },
      );
      if (share) {
        card.add("circle", {
          cx,
          cy,
          r: Math.max(2, r * Math.sqrt(share)),
          fill,
          stroke: theme.ink,
        });
      }
      card.text(names[state], cx, cy + r + 8, "middle", {
        ...{ "font-size": 10, stroke: theme.paper, "stroke-width": 3 },
        ...{ "stroke-linejoin": "round", "paint-order": "stroke" },
      });
    });
    const y = bottom + 8 + biggest / 2;
    const muted = { fill: theme.muted };
    card.text("support", 0, y, "start", muted);
    [0.25, 1].forEach((support, i) => {
      const x = 46 + i * 60;
      card.add("path", { d: `M${x} ${y}h22`, stroke: theme.muted, ...stroke(support) });
      card.text(percent(support), x + 26, y, "start", muted);
    });
    card.add("circle", { cx: 186 + biggest / 2, cy: y, r: biggest / 2, fill: theme.faint });
    card.text(`${count(Math.round(largest / 4))} cells`, 191 + biggest, y, "start", muted);
    return y + Math.max(8, biggest / 2 + 1);
  }
  return card.view(() => [store.selected], draw);
}

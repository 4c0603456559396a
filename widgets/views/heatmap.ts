/** The cells of one time point, outliers first, on the genes that set the outliers apart. */

import { brush } from "../core/brush";
import { Card, type View } from "../core/card";
import { type Course, lineageAt } from "../core/course";
import { cellCount, clamp, clip, count, html, measure, shorten, sum, write } from "../core/dom";
import { colourBar } from "../core/legend";
import { compare, highest } from "../core/markers";
import type { Box } from "../core/painter";
import type { Scale } from "../core/payload";
import { cellTable, noted } from "../core/saving";
import { colours, ramp } from "../core/theme";

const GENES = 30;
const ROW = 12;
const BAR = 11;
/** Standard deviations at the ends of the colour scale. */
const LIMIT = 2.5;
const SHADES = 64;

/** Each lineage's cells, smallest lineage first; the large ones give way when room is short. */
function blocks(course: Course, room: number) {
  const { chosen, time, store } = course;
  const { sample } = store.data;
  const present = chosen.counts[time]
    .map((total, i) => ({ total, code: i + 1 }))
    .filter(({ total }) => total)
    .sort((a, b) => a.total - b.total);
  let left = room;
  return present.map(({ total, code }, i) => {
    const drawn = course.cells[time].filter((cell) => chosen.lineages.codes[cell] === code);
    const cells = drawn.slice(0, Math.floor(left / (present.length - i)));
    left -= cells.length;
    cells.sort((a, b) => (sample ? sample.codes[a] - sample.codes[b] : 0) || a - b);
    return { total, code, cells, drawn };
  });
}

function joined(parts: Uint32Array[]): Uint32Array<ArrayBuffer> {
  const all = new Uint32Array(sum(parts.map(({ length }) => length)));
  let end = 0;
  for (const cells of parts) {
    all.set(cells, end);
    end += cells.length;
  }
  return all;
}

function standardised(genes: Scale[], everyone: Uint32Array, cells: Uint32Array): Uint8Array {
  const shades = new Uint8Array(genes.length * cells.length);
  genes.forEach(({ values }, row) => {
    let [total, squares] = [0, 0];
    for (let i = 0; i < everyone.length; i++) {
      const value = values[everyone[i]];
      total += value;
      squares += value * value;
    }
    const mean = total / everyone.length;
    const variance = squares / everyone.length - mean ** 2;
    const step = SHADES / (2 * LIMIT * Math.sqrt(Math.max(variance, 1e-9)));
    for (let i = 0; i < cells.length; i++) {
      const shade = Math.round(SHADES / 2 + (values[cells[i]] - mean) * step);
      shades[row * cells.length + i] = clamp(shade, 0, SHADES);
    }
  });
  return shades;
}

export function heatmap(course: Course): View {
  const { store, labels } = course;
  const { sample, catalogue } = store.data;
  let genes: Scale[] = [];
  let cells = new Uint32Array();
  let body: Box = { x: 0, y: 0, width: 0, height: 0 };
  const bars = () => (sample ? [course.chosen.lineages, sample] : [course.chosen.lineages]);
  let limits = "";
  const table = () => {
    const everyone = joined(blocks(course, Infinity).map(({ drawn }) => drawn.toSorted()));
    return noted(cellTable(store, everyone, [...bars(), ...genes]), store.sampled ? "" : limits);
  };
  const card = new Card(store, "heatmap", "Outlier heatmap", table, { ofCells: true });
  const automatic = html("option");
  const options = labels.map((label) => html("option", {}, label));
  const menu = html("select", { "aria-label": "Time point" }, automatic, ...options);
  menu.addEventListener("change", () => course.pin(menu.selectedIndex - 1));
  card.tools.append(menu);
  const ranked = () => {
    const sent = store.contrasts.get(`${course.place} ${course.time}`);
    return sent?.length && sent.every((name) => store.genes.has(name)) ? sent : undefined;
  };
  let found: { inputs: unknown[]; names: string[] } | undefined;

  /** As Story.contrast: the largest differences of means, either way. Else the most variable. */
  function rankedHere(outliers: Uint32Array, others: Uint32Array): string[] {
    const inputs = [course.chosen, course.time, store.genes.size];
    if (found?.inputs.every((input, i) => input === inputs[i])) return found.names;
    const all = compare(store, outliers, others);
    const contrast = ({ own, other }: (typeof all)[number]) => own.mean - other.mean;
    const best = outliers.length
      ? highest(all, (gene) => Math.abs(contrast(gene)), GENES).sort(
          (a, b) => contrast(b) - contrast(a),
        )
      : highest(all, ({ other }) => other.variance, GENES);
    found = { inputs, names: best.map(({ name }) => name) };
    return found.names;
  }

  function draw(): number {
    const { theme, selected } = store;
    const { chosen, time } = course;
    card.root.hidden = !catalogue.length;
    write(automatic, `${labels[chosen.opening]} (follows the story)`);
    menu.selectedIndex = store.model.get("time") === null ? 0 : time + 1;
    const left = 78;
    const parts = blocks(course, Math.floor((card.width - left) / 2));
    const minor = parts.filter(({ code }) => chosen.minorities[time].includes(code));
    const minorities = minor.length ? minor : parts.slice(0, -1);
    const [own, others] = [minorities, parts.slice(minorities.length)].map((some) =>
      joined(some.map(({ drawn }) => drawn)),
    );
    cells = joined(parts.map((part) => part.cells));
    const names = cells.length ? (ranked() ?? rankedHere(own, others)) : [];
    genes = names.map((name) => store.genes.field(name) as Scale);
    const some = !ranked() && (store.genes.size < catalogue.length || store.sampled);
    limits = some ? `Chosen among the ${count(store.genes.size)} genes in this page.` : "";
    const total = sum(chosen.counts[time]);
    const outliers = sum(minorities.map((part) => part.total));
    card.note(
      [
        outliers
          ? `${count(outliers)} of the ${cellCount(total)} at ${labels[time]} ${minor.length ? "are outliers" : "lie outside the largest lineage"} and come first. Genes are ordered by contrast with the rest.`
          : `${labels[time]} has one lineage in this story, so the genes that vary most are shown.`,
        cells.length < total ? `${count(cells.length)} cells are drawn, small lineages first.` : "",
        limits,
      ].join(" "),
    );
    if (!cells.length) return 0;

    const top = 16 + bars().length * (BAR + 2) + 2;
    body = { x: left, y: top, width: card.width - left, height: genes.length * ROW };
    const column = body.width / cells.length;
    const barBox = (i: number) => ({ ...body, y: 16 + i * (BAR + 2), height: BAR });
    const small = { "font-size": 10 };
    bars().forEach((bar, i) => {
      const style = { ...small, fill: theme.muted };
      card.text(clip(bar.name, left - 8, 10), left - 6, barBox(i).y + BAR / 2, "end", style);
    });
    genes.forEach(({ name }, row) => {
      const y = top + row * ROW;
      const weight = name === store.colour.name ? 700 : undefined;
      const style = { ...small, "font-style": "italic", "font-weight": weight };
      const label = card.text(
        shorten(names, left - 8, 10)[row],
        left - 6,
        y + ROW / 2,
        "end",
        style,
      );
      card.mark(label, [`Colour by ${name}`], () => store.set({ colour: name }));
    });
    let x = left;
    let free = left;
    for (const part of parts) {
      const width = part.cells.length * column;
      const name = chosen.lineages.names[part.code - 1];
      const label = `${shorten(chosen.lineages.names, 110, 10)[part.code - 1]} (${count(part.total)})`;
      const start = Math.max(x, free);
      if (start < x + width && start + measure(label, 10) <= card.width) {
        card.text(label, start, 7, "start", small);
        free = start + measure(label, 10) + 6;
      }
      if (x > left)
        card.rect({ x: x - 1, y: 16, width: 2, height: top - 16 + body.height }, theme.paper);
      const title = `${name} at ${labels[time]}`;
      card.area({ ...barBox(0), x, width }, [title, cellCount(part.total)], (add) =>
        store.select({ title, groups: [lineageAt(time, part.code)] }, add),
      );
      x += width;
    }
    const bottom = top + body.height;
    const shades = standardised(genes, course.cells[time], cells);
    const palette = Array.from({ length: SHADES + 1 }, (_, i) => ramp(theme.diverging, i / SHADES));
    card.paint((painter) => {
      bars().forEach((bar, i) => {
        const codes = Uint16Array.from(cells, (cell) => bar.codes[cell]);
        painter.tiles(barBox(i), cells.length, codes, colours(bar, theme));
      });
      painter.tiles(body, cells.length, shades, palette);
      if (!selected) return;
      const marks = Uint8Array.from(cells, (cell) => selected[cell]);
      painter.tiles({ ...body, y: bottom + 2, height: 7 }, cells.length, marks, [
        theme.shade,
        theme.ink,
      ]);
    });
    const muted = { ...small, fill: theme.muted };
    if (selected) card.text("selected", left - 6, bottom + 6, "end", muted);
    card.text("z-score", left - 6, bottom + 20, "end", muted);
    colourBar(card, theme.diverging, left, bottom + 20, [`−${LIMIT}`, `+${LIMIT}`]);
    return bottom + 27;
  }

  brush(card, {
    area: () => ({ body, top: 16, columns: cells.length }),
    describe(column, y) {
      const gene = genes[Math.floor((y - body.y) / ROW)];
      return store.describe(cells[column], ...bars(), ...(gene ? [gene] : []));
    },
    select(from, to, add) {
      store.select({ title: "Columns" }, add, cells.slice(from, to));
    },
  });

  const pinned = () => store.model.get("time");
  return card.view(() => [course.chosen, pinned(), ranked(), store.selected, store.colour], draw);
}

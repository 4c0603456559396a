/** The genes that set the selected cells apart, and the cells' names. */

import { Card, type View } from "../core/card";
import { rankGenes } from "../core/contrast";
import { clip, count, percent, widest } from "../core/dom";
import type { Marker, Markers } from "../core/payload";
import type { Store } from "../core/store";

const GENES = 10;
const NAMES = 5;
const ROW = 19;

export function genes(store: Store, invitation: string): View {
  let shown: Marker[] = [];
  const card = new Card(store, "genes", "Genes of the selection", () => [
    ["gene", "log_fold_change", "share_in", "share_out"],
    ...shown.map((each) => [each.gene, each.log_fold_change, each.share_in, each.share_out]),
  ]);

  /** Python's ranking of all genes: sent ahead for the result's own groups, or just answered. */
  function exact(): Markers | undefined {
    const { pick } = store;
    const answer = store.model.get("_markers");
    const rule = pick?.lasso ? "" : JSON.stringify(pick?.where);
    const ready = store.data.markers.find(({ where }) => JSON.stringify(where) === rule);
    return ready ?? (pick && answer.stamp === pick.stamp ? answer : undefined);
  }

  function local(selected: Uint8Array): Markers {
    const { against } = store.pick ?? {};
    const others = (cells: Uint32Array) => cells.filter((cell) => 1 - selected[cell]);
    const near = against ? others(store.members(against.where)) : new Uint32Array();
    const inside = store.everyone.filter((cell) => selected[cell]);
    const ranked = rankGenes(store, inside, near.length ? near : others(store.everyone));
    const title = near.length ? against?.title : "all other cells";
    return {
      against: `${title}, among the ${count(store.genes.size)} genes in this page`,
      genes: ranked.filter((each) => each.log_fold_change > 0),
    };
  }

  function draw(): number {
    const { theme, selected } = store;
    const muted = { fill: theme.muted };
    const markers = selected && (exact() ?? local(selected));
    shown = markers?.genes.slice(0, GENES) ?? [];
    card.root.classList.toggle("cs-empty", !shown.length);
    if (!selected || !markers) {
      card.note(invitation);
      return 0;
    }
    const names = store.data.names.filter((_, cell) => selected[cell]).slice(0, NAMES);
    const more = store.selection.length - names.length;
    const cells = `Cells: ${names.join(", ")}${more ? ` and ${count(more)} more` : ""}.`;
    if (!shown.length) {
      card.note(`No gene is higher in these cells than in ${markers.against}.\n${cells}`);
      return 0;
    }
    card.note(`Compared with ${markers.against}.\n${cells}`);
    const title = store.pick?.title ?? "Selection";
    card.text(clip(title, card.width - 20, 12), 0, 8, "start", {
      "font-size": 12,
      "font-weight": 700,
    });
    const left = Math.min(widest(shown.map(({ gene }) => gene)), 110) + 14;
    const span = card.width - left - 58;
    const top = 38;
    const bottom = top + shown.length * ROW;
    card.text("log₂ FC", card.width, top - 10, "end", muted);
    for (const share of [0, 0.5, 1]) {
      const x = left + share * span;
      card.rect({ x: x - 0.5, y: top - 2, width: 1, height: bottom - top + 2 }, theme.line);
      card.text(percent(share), x, top - 10, "middle", { ...muted, "font-size": 10 });
    }
    const dot = (cx: number, cy: number, inside: boolean) =>
      card.add("circle", {
        ...{ cx, cy, r: inside ? 4.5 : 3.5 },
        ...(inside ? { fill: theme.accent } : { fill: theme.paper, stroke: theme.muted }),
      });
    shown.forEach(({ gene, share_in, share_out, log_fold_change }, row) => {
      const y = top + (row + 0.5) * ROW;
      const [from, to] = [left + share_out * span, left + share_in * span];
      const weight = gene === store.colour.name ? 700 : undefined;
      card.text(clip(gene, left - 14), left - 10, y, "end", {
        "font-style": "italic",
        "font-weight": weight,
      });
      card.add("path", { d: `M${from} ${y}H${to}`, stroke: theme.faint, "stroke-width": 3 });
      dot(to, y, true);
      dot(from, y, false);
      card.text(log_fold_change.toFixed(1), card.width, y, "end");
      const tip = [gene, `detected in ${percent(share_in)}, against ${percent(share_out)}`];
      const colour = store.canColour(gene) ? () => store.set({ colour: gene }) : undefined;
      card.area({ x: 0, y: y - ROW / 2, width: card.width, height: ROW }, tip, colour);
    });
    dot(5, bottom + 12, true);
    card.text("detected in the selection", 14, bottom + 12, "start", muted);
    dot(156, bottom + 12, false);
    card.text("in the others", 165, bottom + 12, "start", muted);
    return bottom + 21;
  }
  const size = () => store.model.get("selection").byteLength;
  return card.view(() => [store.selected, store.pick, exact(), store.colour, size()], draw);
}

import { explorer } from "../core/mount";
import type { Cells, Plane, Stages } from "../core/payload";
import { embedding } from "../views/embedding";
import { genes } from "../views/genes";
import { sankey } from "../views/sankey";

interface ChangeData extends Cells {
  stages: Stages;
  /** Null when only labels were compared, with no expression behind them. */
  plane: Plane | null;
}

export default explorer<ChangeData>((store) => {
  const { stages, plane } = store.data;
  const flows = [sankey(store, "How the labels change", () => stages)];
  const invitation = "Click a flow to see the genes that set its cells apart.";
  return {
    traits: ["hide_unchanged"],
    colourable: plane !== null,
    rows: [plane ? [flows, [genes(store, invitation), embedding(store, plane)]] : [flows]],
  };
});

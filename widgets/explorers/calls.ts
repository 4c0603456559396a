import type { Flow } from "../core/course";
import { explorer } from "../core/mount";
import type { Cells, Plane } from "../core/payload";
import { confusion } from "../views/confusion";
import { embedding } from "../views/embedding";
import { fractions } from "../views/fractions";
import { genes } from "../views/genes";
import { prose } from "../views/prose";

interface CallsData extends Cells {
  plane: Plane;
  counts: number[];
  narrative: string;
  truth: { pairs: Flow[]; concordance: number | null } | null;
}

/** The confusion matrix of more types than this takes the whole width. */
const FEW_TYPES = 14;

export default explorer<CallsData>((store) => {
  const { plane, counts, narrative, truth } = store.data;
  const left = [embedding(store, plane)];
  const matrix = truth ? [confusion(store, truth.pairs, truth.concordance)] : [];
  const right = [
    prose("narrative", "Summary", () => narrative),
    fractions(store, counts),
    genes(store, "Select cells to see the genes that set them apart."),
  ];
  const wide = truth && counts.length > FEW_TYPES;
  return { rows: wide ? [[left, right], [matrix]] : [[[...left, ...matrix], right]] };
});

import { explorer } from "../core/mount";
import { genes } from "../views/genes";
import { prose } from "../views/prose";
import { states } from "../views/states";
import { type TreeData, tree } from "../views/tree";

export default explorer<TreeData>((store) => ({
  rows: [
    [
      [tree(store)],
      [
        genes(store, "Click a state to see its markers and cells."),
        prose("narrative", "Story", () => store.data.narrative),
      ],
    ],
    [[states(store), prose("audit", "Audit", () => store.data.audit)]],
  ],
}));

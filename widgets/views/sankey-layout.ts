/** Where the groups of a Sankey diagram stand, in pixels. */

import { sum } from "../core/dom";
import type { Flow } from "../core/payload";

const GAP = 4;
/** The room of a label, which even the smallest group gets. */
export const SLOT = 14;
export const TOP = 24;

export interface Group {
  code: number;
  cells: number;
  y: number;
}

/** Stacks each stage's groups. Later stages follow where their cells come from, to cross less. */
export function arrange(steps: Flow[][]): { stages: Group[][]; scale: number; height: number } {
  const cellsOf = (flows: Flow[], end: 0 | 1, code: number) =>
    sum(flows.filter((flow) => flow[end] === code).map((flow) => flow[2]));
  const stages: Group[][] = [];
  for (let stage = 0; stage <= steps.length; stage++) {
    const [arriving = [], leaving = []] = [steps[stage - 1], steps[stage]];
    const codes = new Set([...arriving.map((flow) => flow[1]), ...leaving.map((flow) => flow[0])]);
    const places = new Map(stages[stage - 1]?.map(({ code }, place) => [code, place]));
    const groups = Array.from(codes, (code) => {
      const inflow = arriving.filter((flow) => flow[1] === code);
      const arrived = cellsOf(arriving, 1, code);
      const cells = Math.max(arrived, cellsOf(leaving, 0, code));
      const source = sum(inflow.map(([from, , n]) => (places.get(from) ?? 0) * n)) / arrived;
      return { code, cells, y: 0, order: arrived ? source : 1e6 + code };
    });
    stages.push(groups.sort((a, b) => a.order - b.order || a.code - b.code));
  }
  const most = Math.max(...stages.map((groups) => groups.length));
  const total = Math.max(...stages.map((groups) => sum(groups.map(({ cells }) => cells))));
  const scale = Math.max(260, Math.min(420, most * 12)) / total;
  const room = ({ cells }: Group) => Math.max(SLOT, cells * scale + GAP);
  const height = Math.max(...stages.map((groups) => sum(groups.map(room))));
  for (const groups of stages) {
    const spare = (height - sum(groups.map(room))) / groups.length;
    let y = TOP;
    for (const group of groups) {
      group.y = y + (room(group) + spare - group.cells * scale) / 2;
      y += room(group) + spare;
    }
  }
  return { stages, scale, height };
}

/**
 * The genes of a selection, where Python has not ranked them. The score is that of
 * data/markers.py and the cells to compare with are those of views/widgets/comparisons.py;
 * tests/views/widgets holds them to Python's values.
 */

import type { Gene } from "./genes";
import { checksum, type Ranked } from "./payload";
import type { Store } from "./store";

export const FEWEST = 3;
const GENES = 10;
const NOISE = 0.01;

interface Moments {
  mean: number;
  variance: number;
  share: number;
}

/** The first place in rising `cells` that holds `cell` or a later one. */
function bisect(cells: Uint32Array, cell: number): number {
  let [low, high] = [0, cells.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (cells[middle] < cell) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Every held gene's moments in two sets of cells that do not overlap. */
export function compare(store: Store, inside: Uint32Array, outside: Uint32Array) {
  const sides = new Uint8Array(store.everyone.length);
  for (const cell of inside) sides[cell] = 4;
  for (const cell of outside) sides[cell] = 8;
  // The cells of one time point or sample mostly stand together.
  const [first, last] = [sides.findIndex(Boolean), sides.findLastIndex(Boolean)];
  const sums = new Float64Array(12);
  return store.genes.all().map(({ name, cells, values, threshold }: Gene) => {
    sums.fill(0);
    for (let i = bisect(cells, first), end = bisect(cells, last + 1); i < end; i++) {
      const side = sides[cells[i]];
      if (!side) continue;
      const value = values[i];
      sums[side]++;
      sums[side + 1] += value;
      sums[side + 2] += value * value;
      if (value > threshold) sums[side + 3]++;
    }
    const moments = (side: number, size: number): Moments => {
      const mean = sums[side + 1] / size;
      const above = sums[side + 3] + (threshold < 0 ? size - sums[side] : 0);
      return {
        mean,
        variance: Math.max(sums[side + 2] / size - mean ** 2, 0),
        share: above / size,
      };
    };
    return { name, own: moments(4, inside.length), other: moments(8, outside.length) };
  });
}

/** The first `n` by a measure, the highest first and equals by name. */
export function highest<T extends { name: string }>(all: T[], by: (one: T) => number, n: number) {
  const measured = all.map((one) => ({ ...one, measure: by(one) }));
  return measured.sort((a, b) => b.measure - a.measure || (a.name < b.name ? -1 : 1)).slice(0, n);
}

function score({ mean, variance }: Moments, other: Moments, scaled: boolean): number {
  const effect = (mean - other.mean) / Math.sqrt((variance + other.variance) / 2 + NOISE);
  if (scaled) return effect;
  const own = (1 - other.mean / mean) * (1 - Math.expm1(other.mean) / Math.expm1(mean)) ** 4;
  return effect * own * Math.min((mean - other.mean) / Math.LN2, 1);
}

/** The rest of the first context that holds all of the selected cells, or all other cells. */
function others(store: Store, inside: Uint32Array, selected: Uint8Array): [string, Uint32Array] {
  const rest = store.everyone.filter((cell) => 1 - selected[cell]);
  for (const { codes, names } of store.data.contexts.map((name) => store.groups(name))) {
    const code = codes[inside[0]];
    if (!code || inside.some((cell) => codes[cell] !== code)) continue;
    const near = rest.filter((cell) => codes[cell] === code);
    if (near.length >= FEWEST) return [`the rest of ${names[code - 1]}`, near];
  }
  return ["all other cells", rest];
}

/** Among the cells and genes that the page holds. */
export function rankedHere(store: Store, selected: Uint8Array): Ranked {
  const { scaled } = store.data;
  const inside = store.everyone.filter((cell) => selected[cell]);
  const [against, outside] = others(store, inside, selected);
  const enough = Math.min(inside.length, outside.length) >= FEWEST;
  const higher = (enough ? compare(store, inside, outside) : []).filter(
    ({ own, other }) => own.mean - other.mean > 1e-6,
  );
  const best = highest(higher, ({ own, other }) => score(own, other, scaled), GENES);
  const markers = {
    gene: best.map(({ name }) => name),
    score: best.map(({ measure }) => measure),
    log_fold_change: best.map(
      ({ own, other }) => (own.mean - other.mean) / (scaled ? 1 : Math.LN2),
    ),
    share_in: best.map(({ own }) => own.share),
    share_out: best.map(({ other }) => other.share),
  };
  return { markers, against, cells: inside.length, others: outside.length };
}

/** Python's ranking of the selection: its latest answer, or one that was sent ahead. */
export function rankedByPython(store: Store): Ranked | undefined {
  const answer = store.model.get("_markers");
  const contexts = store.data.contexts.map((name) => store.groups(name).key ?? name);
  const about = [checksum(store.selection), ...contexts];
  return JSON.stringify(answer.about) === JSON.stringify(about) ? answer : store.named()[0];
}

/** Ranks the genes that the page holds, for a comparison that Python has not made. */

import { decode, type Marker } from "./payload";
import type { Store } from "./store";

/** The mean and variance of some cells' codes, and the share above the lowest value. */
export function moments(codes: ArrayLike<number>, cells: Uint32Array) {
  let total = 0;
  let squares = 0;
  let detected = 0;
  for (let i = 0; i < cells.length; i++) {
    const code = codes[cells[i]];
    total += code;
    squares += code * code;
    if (code > 1) detected++;
  }
  const mean = total / cells.length;
  return { mean, variance: squares / cells.length - mean * mean, share: detected / cells.length };
}

/** Highest in `inside` first, by the difference of means in standard deviations. */
export function rankGenes(store: Store, inside: Uint32Array, outside: Uint32Array): Marker[] {
  if (!inside.length || !outside.length) return [];
  return Array.from(store.genes.values(), (gene) => {
    const [a, b] = [moments(gene.codes, inside), moments(gene.codes, outside)];
    // The constant keeps a gene that barely varies from winning on a tiny difference.
    const score = (a.mean - b.mean) / (Math.sqrt((a.variance + b.variance) / 2) + 10);
    const log_fold_change = (decode(gene, a.mean) - decode(gene, b.mean)) / Math.LN2;
    return { gene: gene.name, score, log_fold_change, share_in: a.share, share_out: b.share };
  }).sort((a, b) => b.score - a.score);
}

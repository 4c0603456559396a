/** The story explorer's data, and which of its candidates is chosen. */

import type { Cells, Flow, Groups, Plane, Stages, Where } from "./payload";
import type { Store } from "./store";

export const TIME = "time point";
export const LINEAGE = "lineage";

export interface Candidate {
  /** Times are indices into the time points. */
  reference: number;
  k: number;
  ars: number;
  support: number | null;
  tied: boolean;
  lineages: Groups;
  /** Time points by lineages. */
  counts: number[][];
  /** Per time point, the codes of its minority lineages. */
  minorities: number[][];
  concordance: (number | null)[];
  narrative: string;
  opening: number;
  /** From the lineages to the first model's calls. */
  flows: Flow[];
}

export interface StoryData extends Cells {
  /** The user's own values, as the traits hold them. */
  times: (string | number)[];
  /** Best first. */
  candidates: Candidate[];
  palette: string[];
  plane: Plane;
  projections: (Plane | null)[];
  sample: Groups | null;
  stages: Stages | null;
}

export const atTime = (time: number): Where => [[TIME, time + 1]];
export const lineageAt = (time: number, code: number): Where => [...atTime(time), [LINEAGE, code]];

export class Course {
  readonly labels: string[];
  readonly references: number[];
  readonly ks: number[];
  /** The drawn cells of each time point. */
  readonly cells: Uint32Array[];

  constructor(readonly store: Store<StoryData>) {
    const { candidates } = store.data;
    const distinct = (values: number[]) => [...new Set(values)].sort((a, b) => a - b);
    const { codes } = candidates[0].lineages;
    for (const { lineages } of candidates) store.fields.set(lineages.key as string, lineages);
    this.labels = store.groups(TIME).names;
    this.references = distinct(candidates.map(({ reference }) => reference));
    this.ks = distinct(candidates.map(({ k }) => k));
    this.cells = this.labels.map((_, time) => store.members(atTime(time)).filter((i) => codes[i]));
  }

  /** Not every time point has every k; the smaller of two equally near wins, as in Python. */
  nearest(reference: number, k: number = this.store.model.get("k")): Candidate {
    const distance = (candidate: Candidate) => Math.abs(candidate.k - k + 0.25);
    return this.store.data.candidates
      .filter((candidate) => candidate.reference === reference)
      .reduce((best, other) => (distance(other) < distance(best) ? other : best));
  }

  get chosen(): Candidate {
    const { data, model } = this.store;
    const reference = data.times.indexOf(model.get("reference"));
    return this.references.includes(reference) ? this.nearest(reference) : data.candidates[0];
  }

  /** The chosen candidate's place in the ranking. */
  get place(): number {
    return this.store.data.candidates.indexOf(this.chosen);
  }

  /** The time point of the heatmap and the projection. */
  get time(): number {
    const pinned = this.store.data.times.indexOf(this.store.model.get("time"));
    return pinned < 0 ? this.chosen.opening : pinned;
  }

  /**
   * A candidate's lineages in the colours of the chosen one, so that stories which agree look
   * alike. Pairs that share the most cells of its reference are matched first, as in lettering.py.
   */
  matched({ lineages }: Candidate): Groups {
    const { lineages: model, reference } = this.chosen;
    const stride = model.names.length + 1;
    const times = this.store.groups(TIME).codes;
    const shared = new Float64Array((lineages.names.length + 1) * stride);
    const [own, other] = [lineages.codes, model.codes];
    for (let cell = 0; cell < times.length; cell++) {
      shared[own[cell] * stride + other[cell]] += times[cell] === reference + 1 ? times.length : 1;
    }
    const colours: string[] = [];
    const pairs = [...shared.keys()].filter((at) => shared[at] && at > stride && at % stride);
    for (const pair of pairs.sort((a, b) => shared[b] - shared[a])) {
      const colour = model.colours[(pair % stride) - 1];
      if (!colours.includes(colour)) colours[Math.floor(pair / stride) - 1] ??= colour;
    }
    const spare = this.store.data.palette.filter((colour) => !model.colours.includes(colour));
    let next = 0;
    return { ...lineages, colours: lineages.names.map((_, i) => colours[i] ?? spare[next++]) };
  }

  title({ reference, k }: Candidate): string {
    return `Reference ${this.labels[reference]}, k = ${k}`;
  }

  choose({ reference, k }: Candidate): void {
    this.store.set({ reference: this.store.data.times[reference], k });
  }

  pin(time: number): void {
    this.store.set({ time: this.store.data.times[time] ?? null });
  }
}

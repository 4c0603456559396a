/** What Python sends; views/widgets/payload.py and fields.py write it. */

/** One code per drawn cell. Code 0 is "no value", so that a code indexes a colour table as it is. */
export type Codes = Uint8Array | Uint16Array;

export interface Groups {
  kind: "groups";
  name: string;
  names: string[];
  colours: string[];
  codes: Codes;
}

/** Codes 1 to 255 span `low` to `high`. */
export interface Scale {
  kind: "scale";
  name: string;
  low: number;
  high: number;
  codes: Codes;
}

export type Field = Groups | Scale;

/** Positions from 0 to `EXTENT`, with y upwards. */
export interface Plane {
  name: string;
  axes: [string, string];
  x: Uint16Array;
  y: Uint16Array;
}

export const EXTENT = 65535;

/** The cells that have each of these codes in the field of that name. */
export type Where = [field: string, code: number][];

/** Codes of two neighbouring stages, and the cells that go from one to the other. */
export type Flow = [before: number, after: number, cells: number];

export interface Stages {
  /** The names of the fields, in order. */
  names: string[];
  /** Per stage, the labels that the stage before lacks. */
  new: string[][];
  /** Per step. */
  flows: Flow[][];
}

export interface Marker {
  gene: string;
  log_fold_change: number;
  share_in: number;
  share_out: number;
}

export interface Markers {
  against: string;
  genes: Marker[];
}

/** The genes of one heatmap, in order. */
interface Contrast {
  candidate: number;
  time: number;
  genes: string[];
}

/** The part of the data that a kernel can add to later. */
export interface Supply {
  fields?: Field[];
  genes?: Scale[];
  contrasts?: Contrast[];
  audits?: { candidate: number; text: string }[];
}

export interface Cells extends Supply {
  total: number;
  /** The input's row of each drawn cell, ascending. */
  rows: Uint32Array;
  names: string[];
  /** Names to colour by: the result's own fields, then the columns of obs. */
  own: string[];
  columns: string[];
  catalogue: string[];
  markers: (Markers & { where: Where })[];
}

const ARRAYS = { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array };

export async function unpack<T>(packed: DataView<ArrayBuffer>): Promise<T> {
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const buffer = await new Response(stream).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const header = new TextDecoder().decode(new Uint8Array(buffer, 4, length));
  return JSON.parse(header, (_, value) =>
    value?.array
      ? new ARRAYS[value.array as keyof typeof ARRAYS](buffer, 4 + length + value.at, value.length)
      : value,
  );
}

export function decode(scale: Scale, code: number): number {
  return scale.low + ((code - 1) / 254) * (scale.high - scale.low);
}

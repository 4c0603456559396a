/** The state that all views of one widget share: fields, the colour in use and the selection. */

import type { AnyModel } from "@anywidget/types";
import { number } from "./dom";
import {
  type Cells,
  decode,
  type Field,
  type Groups,
  type Scale,
  type Supply,
  type Where,
} from "./payload";
import type { Theme } from "./theme";

/** How cells were selected. Python repeats the gesture on the cells that are not drawn. */
interface Pick {
  title: string;
  where?: Where;
  lasso?: { plane: string; polygon: number[][] };
  /** The cells to compare the selection with; all others if absent. */
  against?: { where: Where; title: string };
  stamp?: number;
}

export class Store<Data extends Cells = Cells> {
  readonly fields = new Map<string, Field>();
  readonly genes = new Map<string, Scale>();
  readonly contrasts = new Map<string, string[]>();
  readonly audits = new Map<number, string>();
  /** Every drawn cell, shuffled so that the input's order does not decide what lies on top. */
  readonly everyone: Uint32Array;
  /** 1 for each selected cell among those drawn; null while none is. */
  selected: Uint8Array | null = null;
  pick: Pick | null = null;

  constructor(
    readonly model: AnyModel & { offline?: boolean },
    readonly data: Data,
    public theme: Theme,
  ) {
    this.everyone = shuffled(data.rows.length);
    this.receive(data);
    this.readSelection();
  }

  receive({ fields = [], genes = [], contrasts = [], audits = [] }: Supply): void {
    for (const field of fields) this.fields.set(field.name, field);
    for (const gene of genes) this.genes.set(gene.name, gene);
    for (const { candidate, text } of audits) this.audits.set(candidate, text);
    for (const { candidate, time, genes } of contrasts) {
      const key = `${candidate} ${time}`;
      this.contrasts.set(key, this.contrasts.get(key) ?? genes);
    }
  }

  set(traits: Record<string, unknown>): void {
    for (const name in traits) this.model.set(name, traits[name]);
    // The kernel hears after the frame is drawn, so that its work does not delay it.
    requestAnimationFrame(() => setTimeout(() => this.model.save_changes()));
  }

  groups(name: string): Groups {
    return this.fields.get(name) as Groups;
  }

  /** The result's own labels stand in while the kernel is sending the colour asked for. */
  get colour(): Field {
    const name = this.model.get("colour");
    return this.fields.get(name) ?? this.genes.get(name) ?? this.groups(this.data.own[0]);
  }

  canColour(name: string): boolean {
    return !this.model.offline || this.fields.has(name) || this.genes.has(name);
  }

  /** Input rows, ascending, drawn or not. */
  get selection(): Uint32Array {
    const view: DataView = this.model.get("selection");
    return new Uint32Array(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
  }

  members(where: Where): Uint32Array {
    let cells = this.everyone;
    for (const [name, code] of where) {
      const { codes } = this.groups(name);
      cells = cells.filter((cell) => codes[cell] === code);
    }
    return cells;
  }

  /** The cells of one group as something to compare with. */
  restOf(where: Where): Pick["against"] {
    if (!where.length) return undefined;
    const [[name, code]] = where;
    return { where, title: `the rest of ${this.groups(name).names[code - 1]}` };
  }

  select(pick: Pick, add: boolean, cells = this.members(pick.where ?? [])): void {
    const kept = add ? this.selection : [];
    const rows = Uint32Array.from(new Set([...kept, ...cells.map((i) => this.data.rows[i])]));
    const stamp = Date.now();
    this.selected = this.mask(rows.sort());
    this.pick = kept.length ? { title: "Selection", stamp } : { ...pick, stamp };
    this.set({
      selection: new DataView(rows.buffer),
      _pick: { ...pick, stamp, against: this.pick.against ?? null, added: kept.length > 0 },
    });
  }

  /** Selects the cells of a group that are in another too, to be compared with the rest of it. */
  selectPart(title: string, whole: Where, part: Where[number], add: boolean): void {
    this.select({ title, where: [...whole, part], against: this.restOf(whole) }, add);
  }

  clear(): void {
    this.set({ selection: new DataView(new ArrayBuffer(0)) });
  }

  /** A selection that Python only extended to cells not drawn is still the same pick. */
  readSelection(): void {
    const next = this.mask(this.selection);
    if (next && this.selected?.every((chosen, cell) => chosen === next[cell])) return;
    this.selected = next;
    this.pick = null;
  }

  /** Returns the share of the drawn cells with these codes that is selected. */
  shares(first: Groups, second = first): (firstCode: number, secondCode?: number) => number {
    const { selected } = this;
    if (!selected) return () => 0;
    const stride = second.names.length + 1;
    const all = new Uint32Array((first.names.length + 1) * stride);
    const chosen = new Uint32Array(all.length);
    for (let cell = 0; cell < selected.length; cell++) {
      const pair = first.codes[cell] * stride + second.codes[cell];
      all[pair]++;
      chosen[pair] += selected[cell];
    }
    return (a, b = a) => chosen[a * stride + b] / (all[a * stride + b] || 1);
  }

  /** The lines of a cell's tooltip: its name, then each field's value. */
  describe(cell: number, ...extra: Field[]): string[] {
    const fields = [...this.data.own.map((name) => this.groups(name)), this.colour, ...extra];
    const lines = new Map(fields.map((field) => [field.name, valueIn(field, cell)]));
    return [
      this.data.names[cell],
      ...[...lines].map(
        ([name, value]) =>
          `${name}: ${typeof value === "number" ? number(value) : (value ?? "none")}`,
      ),
    ];
  }

  private mask(selection: Uint32Array): Uint8Array | null {
    if (!selection.length) return null;
    let next = 0;
    return Uint8Array.from(this.data.rows, (row) => {
      while (next < selection.length && selection[next] < row) next++;
      return Number(selection[next] === row);
    });
  }
}

export function valueIn(field: Field, cell: number): string | number | null {
  const code = field.codes[cell];
  if (!code) return null;
  return field.kind === "groups" ? field.names[code - 1] : decode(field, code);
}

function shuffled(length: number): Uint32Array {
  const order = Uint32Array.from({ length }, (_, i) => i);
  let seed = 1;
  for (let i = length - 1; i > 0; i--) {
    seed = (seed * 48271) % 2147483647;
    const other = seed % (i + 1);
    [order[i], order[other]] = [order[other], order[i]];
  }
  return order;
}

/** Elements and text. Strings only ever enter the page as text nodes or attribute values. */

export type Attributes = Record<string, string | number | undefined>;

export const FONT = '"Helvetica Neue", Helvetica, Arial, sans-serif';

function fill<T extends Element>(node: T, attributes: Attributes, children: (Node | string)[]): T {
  for (const name in attributes) {
    if (attributes[name] !== undefined) node.setAttribute(name, String(attributes[name]));
  }
  node.append(...children);
  return node;
}

export function html<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg<K extends keyof SVGElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: (Node | string)[]
): SVGElementTagNameMap[K] {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label: string, act: () => void, attributes: Attributes = {}) {
  const node = html("button", { type: "button", ...attributes }, label);
  node.addEventListener("click", act);
  return node;
}

/** Writes only what differs, since an untouched node needs no new layout. */
export function write(node: Element, text: string): void {
  const held = (node.firstChild ?? node.appendChild(new Text())) as Text;
  if (held.data !== text) held.data = text;
}

const ruler = html("canvas").getContext("2d") as CanvasRenderingContext2D;
ruler.font = `100px ${FONT}`;
const widths = new Map<string, number>();

export function measure(text: string, size = 11): number {
  const width = widths.get(text) ?? ruler.measureText(text).width;
  widths.set(text, width);
  return (width * size) / 100;
}

export function widest(texts: string[], size = 11): number {
  return Math.ceil(texts.reduce((most, text) => Math.max(most, measure(text, size)), 0));
}

/** Shortens from the middle: type names often differ only in their endings. */
export function clip(text: string, width: number, size = 11): string {
  const letters = [...text];
  let short = text;
  for (let keep = Math.min(letters.length - 1, 120); keep > 1; keep--) {
    if (measure(short, size) <= width) break;
    const tail = Math.max(1, Math.floor(keep / 3));
    short = `${letters.slice(0, keep - tail).join("")}…${letters.slice(-tail).join("")}`;
  }
  return short;
}

const whole = new Intl.NumberFormat("en");
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const count = (value: number) => whole.format(value);
export const number = (value: number) => rounded.format(value);
export const cellCount = (value: number) => `${count(value)} ${value === 1 ? "cell" : "cells"}`;
export const percent = (share: number) =>
  share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(share && share < 0.1 ? 1 : 0)}%`;
export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
export const clamp = (value: number, low: number, high: number) =>
  Math.max(low, Math.min(high, value));

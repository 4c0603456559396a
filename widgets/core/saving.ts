/** Downloads of a figure or its table. */

import { html } from "./dom";

export type Table = (string | number | boolean | null)[][];

const PNG_SCALE = 3;

function download(name: string, blob: Blob): void {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function svgBlob(figure: SVGSVGElement): Blob {
  return new Blob([new XMLSerializer().serializeToString(figure)], { type: "image/svg+xml" });
}

export function saveSvg(name: string, figure: SVGSVGElement): void {
  download(`${name}.svg`, svgBlob(figure));
}

export async function savePng(name: string, figure: SVGSVGElement): Promise<void> {
  const image = html("img", { src: URL.createObjectURL(svgBlob(figure)) });
  await image.decode();
  const [width, height] = [image.width * PNG_SCALE, image.height * PNG_SCALE];
  const canvas = html("canvas", { width, height });
  canvas.getContext("2d")?.drawImage(image, 0, 0, width, height);
  URL.revokeObjectURL(image.src);
  canvas.toBlob((blob) => blob && download(`${name}.png`, blob));
}

export function saveCsv(name: string, table: Table): void {
  const entry = (value: Table[number][number]) => {
    if (typeof value !== "string") return String(value ?? "");
    // A spreadsheet would run text that starts like a formula.
    const text = /^(\s*[=+\-@]|[\t\r])/.test(value) ? `'${value}` : value;
    return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const lines = table.map((row) => `${row.map(entry).join(",")}\n`);
  download(`${name}.csv`, new Blob(lines, { type: "text/csv" }));
}

/** The marks that are too many for the DOM: pixels on screen, and paths in a saved SVG. */

import { svg } from "./dom";
import { type Codes, EXTENT, type Plane } from "./payload";
import { channels } from "./theme";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Dots {
  /** Where the plane's corners go. The dots must fit around it: nothing is clipped. */
  box: Box;
  plane: Plane;
  cells: Uint32Array;
  codes: Codes;
  colours: string[];
  radius: number;
  opacity: number;
}

export interface Painter {
  fill(box: Box, colour: string): void;
  dots(dots: Dots): void;
  /** A table of colours that fills the box, row by row. */
  tiles(box: Box, columns: number, codes: Codes, colours: string[]): void;
}

export function place(box: Box, plane: Plane, cell: number): [number, number] {
  return [
    box.x + (plane.x[cell] / EXTENT) * box.width,
    box.y + (1 - plane.y[cell] / EXTENT) * box.height,
  ];
}

const pixels = new Map<string, number>();

function pixel(colour: string): number {
  if (!pixels.has(colour)) {
    const [red, green, blue] = channels(colour);
    pixels.set(colour, (255 << 24) | (blue << 16) | (green << 8) | red);
  }
  return pixels.get(colour) as number;
}

/** Writes pixels itself, which is some twenty times quicker than the canvas's own circles. */
export class PixelPainter implements Painter {
  private readonly buffer: Int32Array;

  constructor(
    private readonly image: ImageData,
    private readonly ratio: number,
    paper: string,
  ) {
    this.buffer = new Int32Array(image.data.buffer).fill(pixel(paper));
  }

  fill(box: Box, colour: string): void {
    this.tiles(box, 1, new Uint8Array(1), [colour]);
  }

  tiles(box: Box, columns: number, codes: Codes, colours: string[]): void {
    const { buffer, ratio } = this;
    const stride = this.image.width;
    const table = Int32Array.from(colours, pixel);
    const rows = codes.length / columns;
    const left = Math.round(box.x * ratio);
    const width = Math.round((box.x + box.width) * ratio) - left;
    for (let row = 0; row < rows; row++) {
      const top = Math.round((box.y + (box.height * row) / rows) * ratio);
      const bottom = Math.round((box.y + (box.height * (row + 1)) / rows) * ratio);
      const start = top * stride + left;
      for (let x = 0; x < width; x++) {
        buffer[start + x] = table[codes[row * columns + Math.floor(((x + 0.5) * columns) / width)]];
      }
      for (let y = top + 1; y < bottom; y++) {
        buffer.copyWithin(y * stride + left, start, start + width);
      }
    }
  }

  dots({ box, plane, cells, codes, colours, radius, opacity }: Dots): void {
    const { buffer, ratio } = this;
    const stride = this.image.width;
    const table = Int32Array.from(colours, pixel);
    const { offsets, alphas } = disc(radius * ratio, opacity, stride);
    const { x, y } = plane;
    const left = box.x * ratio;
    const bottom = (box.y + box.height) * ratio;
    const across = (box.width * ratio) / EXTENT;
    const up = (box.height * ratio) / EXTENT;
    for (let i = 0; i < cells.length; i++) {
      const cell = cells[i];
      const centre = ((bottom - y[cell] * up) | 0) * stride + ((left + x[cell] * across) | 0);
      const colour = table[codes[cell]];
      // Red and blue lie a byte apart, so one multiplication blends both.
      const redBlue = colour & 0xff00ff;
      const green = colour & 0xff00;
      for (let j = 0; j < offsets.length; j++) {
        const at = centre + offsets[j];
        const alpha = alphas[j];
        const under = buffer[at];
        buffer[at] =
          0xff000000 |
          (((Math.imul(redBlue, alpha) + Math.imul(under & 0xff00ff, 256 - alpha)) >>> 8) &
            0xff00ff) |
          (((green * alpha + (under & 0xff00) * (256 - alpha)) >>> 8) & 0xff00);
      }
    }
  }
}

/** The pixels of a smooth-edged dot, as offsets from its centre, with opacities out of 256. */
function disc(radius: number, opacity: number, stride: number) {
  const offsets: number[] = [];
  const alphas: number[] = [];
  const reach = Math.ceil(radius);
  for (let y = -reach; y <= reach; y++) {
    for (let x = -reach; x <= reach; x++) {
      const cover = Math.min(1, radius + 0.5 - Math.hypot(x, y));
      if (cover < 0.1) continue;
      offsets.push(y * stride + x);
      alphas.push(Math.round(256 * cover * opacity));
    }
  }
  return { offsets: Int32Array.from(offsets), alphas: Int32Array.from(alphas) };
}

export class VectorPainter implements Painter {
  readonly group = svg("g");

  fill(box: Box, colour: string): void {
    this.group.append(svg("rect", { ...box, fill: colour }));
  }

  tiles(box: Box, columns: number, codes: Codes, colours: string[]): void {
    const width = box.width / columns;
    const height = box.height / (codes.length / columns);
    const size = `h${width.toFixed(3)}v${height.toFixed(3)}h${(-width).toFixed(3)}z`;
    const paths = colours.map(() => "");
    codes.forEach((code, i) => {
      const [x, y] = [box.x + (i % columns) * width, box.y + Math.floor(i / columns) * height];
      paths[code] += `M${x.toFixed(3)} ${y.toFixed(3)}${size}`;
    });
    paths.forEach((d, code) => {
      if (!d) return;
      this.group.append(svg("path", { d, fill: colours[code], "shape-rendering": "crispEdges" }));
    });
  }

  dots({ box, plane, cells, codes, colours, radius, opacity }: Dots): void {
    const layer = svg("g", { "fill-opacity": opacity });
    for (const cell of cells) {
      const [cx, cy] = place(box, plane, cell).map((value) => value.toFixed(1));
      layer.append(svg("circle", { cx, cy, r: radius.toFixed(2), fill: colours[codes[cell]] }));
    }
    this.group.append(layer);
  }
}

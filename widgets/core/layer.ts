/** SVG elements kept from one drawing to the next: new ones would cost style and layout anew. */

import { type Attributes, svg, write } from "./dom";

export interface Shape {
  tag: "rect" | "circle" | "path" | "text";
  attributes: Attributes;
  text?: string;
  tip?: string[];
  act?: (add: boolean) => void;
}

export class Layer {
  readonly group = svg("g");
  private readonly nodes: SVGElement[] = [];
  private shown: Shape[] = [];

  shapeOf(node: EventTarget | null): Shape | undefined {
    return this.shown[this.nodes.indexOf(node as SVGElement)];
  }

  /** Changes the nodes in place until they are these shapes. */
  show(shapes: Shape[]): void {
    const { nodes, group } = this;
    shapes.forEach(({ tag, attributes, text }, i) => {
      const before = this.shown[i]?.tag === tag ? this.shown[i].attributes : null;
      if (!before) {
        const node = svg(tag);
        if (nodes[i]) nodes[i].replaceWith(node);
        else group.append(node);
        nodes[i] = node;
      }
      for (const name in before) {
        if (attributes[name] === undefined && before[name] !== undefined)
          nodes[i].removeAttribute(name);
      }
      for (const name in attributes) {
        const value = attributes[name];
        if (value !== undefined && value !== before?.[name])
          nodes[i].setAttribute(name, String(value));
      }
      if (text !== undefined) write(nodes[i], text);
    });
    for (const spare of nodes.splice(shapes.length)) spare.remove();
    this.shown = shapes;
  }
}

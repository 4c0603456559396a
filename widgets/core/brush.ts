/** Hovering over the columns of a table of cells, and dragging across them. */

import type { Card } from "./card";
import { clamp, svg } from "./dom";
import type { Box } from "./painter";

interface Columns {
  /** The columns fill `body`, and answer to the pointer from `top` down. */
  area(): { body: Box; top: number; columns: number };
  describe(column: number, y: number): string[];
  /** `to` is the first column that is left out. */
  select(from: number, to: number, add: boolean): void;
}

export function brush(card: Card, { area, describe, select }: Columns): void {
  let anchor: number | null = null;
  const columnAt = (event: PointerEvent) => {
    const { body, columns } = area();
    const share = (card.pointer(event)[0] - body.x) / body.width;
    return clamp(Math.floor(share * columns), 0, columns - 1);
  };
  const over = (event: PointerEvent) => {
    const { body, top } = area();
    const [x, y] = card.pointer(event);
    return x >= body.x && y >= top && y < body.y + body.height && !card.isMark(event.target);
  };
  const span = (event: PointerEvent): [number, number] => {
    const column = columnAt(event);
    return [Math.min(anchor ?? column, column), Math.max(anchor ?? column, column) + 1];
  };
  card.stage.addEventListener("pointerdown", (event) => {
    if (!over(event) || event.button) return;
    anchor = columnAt(event);
    card.stage.setPointerCapture(event.pointerId);
  });
  card.stage.addEventListener("pointermove", (event) => {
    card.overlay.replaceChildren();
    if (anchor === null && !over(event)) return;
    const { body, columns } = area();
    const point = card.pointer(event);
    const [from, to] = span(event);
    const width = body.width / columns;
    card.overlay.append(
      svg("rect", { ...body, x: body.x + from * width, width: (to - from) * width }),
    );
    card.tip(describe(columnAt(event), point[1]), point);
  });
  card.stage.addEventListener("pointerup", (event) => {
    if (anchor !== null) select(...span(event), event.shiftKey);
    anchor = null;
  });
  // A touch that turns into scrolling ends with no pointerup.
  card.stage.addEventListener("pointercancel", () => {
    anchor = null;
  });
}

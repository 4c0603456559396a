/** A result's own sentences. */

import type { View } from "../core/card";
import { html, write } from "../core/dom";

export function prose(name: string, title: string, text: () => string): View {
  const body = html("p", { class: "cs-prose" });
  const root = html(
    "section",
    { "data-view": name },
    html("header", {}, html("h4", {}, title)),
    body,
  );
  return {
    root,
    inputs: () => [text()],
    draw() {
      write(body, text());
      root.hidden = !text();
    },
  };
}

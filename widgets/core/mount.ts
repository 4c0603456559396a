/** Puts an explorer's views in the page and keeps them in step with the model. */

import type { RenderProps } from "@anywidget/types";
import type { View } from "./card";
import { colourControl, status } from "./controls";
import { html } from "./dom";
import { type Cells, type Supply, unpack } from "./payload";
import { Store } from "./store";
import { themeAround } from "./theme";

interface Layout {
  /** Traits that the views read, besides those of every explorer. */
  traits?: string[];
  /** Runs before each round of drawing. */
  prepare?: () => void;
  controls?: View[];
  /** Rows of one or two columns, each a stack of views. */
  rows: View[][][];
  colourable?: boolean;
}

const TOKENS = ["paper", "shade", "line", "muted", "ink", "accent"] as const;

export function explorer<Data extends Cells>(layOut: (store: Store<Data>) => Layout) {
  async function render({ model, el }: RenderProps) {
    const store = new Store(model, await unpack<Data>(model.get("_data")), themeAround(el));
    const { traits = [], prepare, controls = [], rows, colourable = true } = layOut(store);
    const tools = colourable ? [...controls, colourControl(store)] : controls;
    const selection = status(store);
    const views = [...tools, selection, ...rows.flat(2)];
    const box = (name: string, children: HTMLElement[]) =>
      html("div", { class: name }, ...children);
    const stack = (name: string, some: View[]) =>
      box(
        name,
        some.map((view) => view.root),
      );
    const root = box("cellstory", [
      stack("cs-toolbar", tools),
      selection.root,
      ...rows.map((row) =>
        box(
          "cs-row",
          row.map((column) => stack("cs-column", column)),
        ),
      ),
    ]);
    // Keeps JupyterLab's own shortcuts, such as the arrow keys, out of the widget.
    root.setAttribute("data-lm-suppress-shortcuts", "true");
    root.tabIndex = -1;

    const drawn = new Map<View, unknown[]>();
    let pending = false;
    const draw = () => {
      pending = false;
      prepare?.();
      for (const view of views) {
        const inputs = [store.theme, ...view.inputs()];
        if (drawn.get(view)?.every((input, i) => input === inputs[i])) continue;
        drawn.set(view, inputs);
        view.draw();
      }
    };
    // One gesture may set several traits; they are drawn together.
    const refresh = () => {
      if (!pending) queueMicrotask(draw);
      pending = true;
    };
    const restyle = () => {
      store.theme = themeAround(el);
      for (const token of TOKENS) root.style.setProperty(`--cs-${token}`, store.theme[token]);
      root.style.colorScheme = store.theme.dark ? "dark" : "light";
      refresh();
    };
    const supply = async () => {
      store.receive(await unpack<Supply>(model.get("_supply")));
      refresh();
    };
    const reselect = () => {
      store.readSelection();
      refresh();
    };
    const handlers: [string, () => void][] = [
      ["_supply", supply],
      ["selection", reselect],
      ...["colour", "_pick", "_markers", ...traits].map((t): [string, () => void] => [t, refresh]),
    ];
    for (const [trait, handler] of handlers) model.on(`change:${trait}`, handler);

    // Drawing changes heights, which a resize observer must not do within its own callback.
    let frame = 0;
    root.addEventListener("cs-resize", () => {
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(restyle);
    });
    root.addEventListener("keydown", (event) => event.key === "Escape" && store.clear());
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    const page = new MutationObserver(restyle);
    scheme.addEventListener("change", restyle);
    page.observe(document.body, { attributes: true });
    page.observe(document.documentElement, { attributes: true });

    await supply();
    el.append(root);
    restyle();
    return () => {
      for (const [trait, handler] of handlers) model.off(`change:${trait}`, handler);
      scheme.removeEventListener("change", restyle);
      page.disconnect();
      root.remove();
    };
  }
  return { render };
}

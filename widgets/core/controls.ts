/** The controls above the figures. */

import type { View } from "./card";
import { button, cellCount, count, html, write } from "./dom";
import { saveCsv } from "./saving";
import { type Store, valueIn } from "./store";

const SUGGESTIONS = 30;

// Several widgets share a page, each with its own copy of this module, so no counter would do.
const uniqueName = () => `cs-${Math.random().toString(36).slice(2)}`;

function control(label: string, ...children: Node[]): HTMLElement {
  const name = html("span", { class: "cs-label" }, label);
  return html("div", { class: "cs-control" }, name, ...children);
}

/** Radio buttons in a row. */
export function segments(
  label: string,
  options: string[],
  state: () => { chosen: number; enabled: (option: number) => boolean },
  choose: (option: number) => void,
): View {
  const name = uniqueName();
  const radios = options.map((value) => html("input", { type: "radio", name, value }));
  const group = html("div", { class: "cs-segments", role: "radiogroup", "aria-label": label });
  radios.forEach((radio, i) => {
    radio.addEventListener("change", () => choose(i));
    group.append(html("label", {}, radio, html("span", {}, options[i])));
  });
  return {
    root: control(label, group),
    inputs: () => [state().chosen, ...options.map((_, i) => state().enabled(i))],
    draw() {
      const { chosen, enabled } = state();
      radios.forEach((radio, i) => {
        radio.checked = i === chosen;
        radio.disabled = !enabled(i);
      });
    },
  };
}

export function colourControl(store: Store): View {
  const { own, columns, catalogue } = store.data;
  const options = (names: string[]) =>
    names.filter((name) => store.canColour(name)).map((value) => html("option", { value }, value));
  const gene = html("option", { hidden: "" });
  const menu = html("select", { "aria-label": "Colour by" }, ...options(own), gene);
  if (columns.length) menu.append(html("optgroup", { label: "obs" }, ...options(columns)));
  menu.addEventListener("change", () => store.set({ colour: menu.value }));

  const genes = catalogue.filter((name) => store.canColour(name));
  const list = html("datalist", { id: uniqueName() });
  const search = html("input", {
    type: "search",
    list: list.id,
    placeholder: "or a gene",
    "aria-label": "Colour by gene",
    spellcheck: "false",
  });
  const problem = html("span", { class: "cs-problem", role: "status" });
  const suggest = () => {
    const typed = search.value.trim().toLowerCase();
    const matches = genes.filter((name) => name.toLowerCase().startsWith(typed));
    list.replaceChildren(...options(matches.slice(0, SUGGESTIONS)));
    write(problem, "");
  };
  search.addEventListener("focus", suggest);
  search.addEventListener("input", suggest);
  const apply = () => {
    const typed = search.value.trim();
    const same = (name: string) => name.toLowerCase() === typed.toLowerCase();
    const found = catalogue.includes(typed) ? typed : catalogue.find(same);
    if (!typed) store.set({ colour: own[0] });
    else if (!found) write(problem, `No gene ${typed}`);
    else if (store.canColour(found)) store.set({ colour: found });
    else write(problem, `${found} is not among the ${count(genes.length)} genes in this file`);
  };
  search.addEventListener("change", apply);
  // In JupyterLab, Enter alone fires no change.
  search.addEventListener("keydown", (event) => event.key === "Enter" && apply());
  return {
    root: control("Colour", menu, ...(genes.length ? [search, list, problem] : [])),
    inputs: () => [store.model.get("colour")],
    draw() {
      const name = store.model.get("colour");
      const isGene = !own.includes(name) && !columns.includes(name);
      gene.value = gene.textContent = isGene ? name : "";
      search.value = gene.value;
      menu.value = name;
      write(problem, "");
    },
  };
}

/** Says what is selected, and whether the drawn cells are a sample. */
export function status(store: Store): View {
  const { total, rows, names, own } = store.data;
  const sampled = rows.length < total;
  const text = html("span", { role: "status" });
  const save = () => {
    const cells = store.everyone.filter((cell) => store.selected?.[cell] ?? 0).sort();
    const row = (cell: number) => [names[cell], ...own.map((n) => valueIn(store.groups(n), cell))];
    saveCsv("selection", [["cell", ...own], ...Array.from(cells, row)]);
  };
  const actions = [
    button(sampled ? "Save the drawn ones" : "Save CSV", save),
    button("Clear", () => store.clear()),
  ];
  const sample = sampled
    ? `Drawing a sample of ${count(rows.length)} of ${cellCount(total)}, with rare groups kept. Counts are of all cells.`
    : cellCount(total);
  return {
    root: html("div", { class: "cs-status" }, text, ...actions, html("span", {}, sample)),
    inputs: () => [store.model.get("selection"), store.pick],
    draw() {
      const { length } = store.selection;
      const among = sampled && store.model.offline ? " among those drawn" : "";
      const title = store.pick ? `${store.pick.title}: ` : "";
      const hint = "Drag around cells or click a group to select. Shift adds, Esc clears.";
      write(text, length ? `${title}${cellCount(length)} selected${among}` : hint);
      text.className = length ? "cs-selected" : "";
      for (const action of actions) action.hidden = !length;
    },
  };
}

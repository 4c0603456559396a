// Draws the anywidgets of a report from their saved state, with no kernel and no widget manager.

/** The part of anywidget's model that needs no kernel. */
class Model {
  offline = true;
  #state;
  #listeners = [];

  constructor(state) {
    this.#state = state;
  }
  get(name) {
    return this.#state[name];
  }
  set(name, value) {
    if (Object.is(this.#state[name], value)) return;
    this.#state[name] = value;
    for (const { event, callback } of this.#listeners) {
      if (event === `change:${name}` || event === "change") callback(this, value);
    }
  }
  on(events, callback) {
    this.#listeners = [...this.#listeners, ...events.split(" ").map((event) => ({ event, callback }))];
  }
  off(events, callback) {
    this.#listeners = this.#listeners.filter(
      (listener) =>
        (events && !events.split(" ").includes(listener.event)) ||
        (callback && callback !== listener.callback),
    );
  }
  save_changes() {}
  send() {}
}

function decode(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

async function load({ state, buffers = [] }) {
  for (const { path, data } of buffers) {
    const parent = path.slice(0, -1).reduce((inner, key) => inner[key], state);
    parent[path.at(-1)] = new DataView(decode(data).buffer);
  }
  document.head.appendChild(document.createElement("style")).textContent = state._css ?? "";
  const module = await import(URL.createObjectURL(new Blob([state._esm], { type: "text/javascript" })));
  const widget = typeof module.default === "function" ? await module.default() : module.default;
  const context = { model: new Model(state), signal: new AbortController().signal };
  await widget.initialize?.(context);
  return { widget, context };
}

const packed = new Blob([decode(document.getElementById("widget-state").textContent)]);
const saved = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
const loaded = {};

// Each place is filled on its own, so that one widget that fails leaves the others working.
document.querySelectorAll("[data-widget]").forEach(async (el) => {
  const key = el.dataset.widget;
  loaded[key] ??= load(saved[key]);
  const { widget, context } = await loaded[key];
  el.replaceChildren();
  await widget.render({ ...context, el });
  el.model = context.model;
  el.dataset.ready = "";
});

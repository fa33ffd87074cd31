// Small parts that many pages use.

import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";

export const button = (name, label, onclick, classes = "") =>
  h(`button.button${classes}`, { type: "button", onclick }, name && icon(name), h("span", label));

export const iconButton = (name, label, onclick, classes = "") =>
  h(
    `button.icon-button${classes}`,
    { type: "button", title: label, "aria-label": label, onclick },
    icon(name),
  );

export const badge = (text, tone = "") => h(`span.badge${tone && `.${tone}`}`, text);

/** Text in which `this` is set as code, as in the service's messages. */
export const prose = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", part) : part));

export const emptyState = (name, title, text, ...actions) =>
  h(".empty", h(".empty-icon", icon(name)), h("h2", title), h("p", prose(sentence(text))), actions);

/** With `retry`, it has a button for that, unless the same request would only be refused again. */
export function errorState(title, error, retry) {
  const state = emptyState(
    "warning",
    title,
    error.message,
    retry && !error.isRefusal && button("undo", "Try again", retry),
  );
  state.classList.add("is-error");
  state.setAttribute("role", "alert");
  return state;
}

/**
 * A part of a page that loads by itself. `show(work)` fills it with the outcome of `work(signal)`,
 * or with the error and a way to try again. A later `show` aborts the one before, and what that
 * one drew stays until there is something new.
 */
export function region(signal, failure = "This did not load", placeholder = h(".spinner")) {
  const element = h(".region", placeholder);
  let running = new AbortController();
  async function show(work) {
    running.abort();
    running = new AbortController();
    const own = AbortSignal.any([signal, running.signal]);
    element.ariaBusy = "true";
    const content = await work(own).catch((error) => errorState(failure, error, () => show(work)));
    if (own.aborted) return;
    element.ariaBusy = null;
    fill(element, content);
  }
  return { element, show };
}

export const facts = (rows) =>
  h(
    "dl.facts",
    rows.filter((row) => row?.[1]).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

/** An image that fades in when it has loaded. */
export function picture(src, { alt = "", lazy = true } = {}) {
  const done = ({ target }) => target.classList.add("is-loaded");
  return h("img.fade", {
    alt,
    loading: lazy && "lazy",
    draggable: "false",
    onload: done,
    onerror: done,
    src,
  });
}

/** A row of buttons of which one is on. `choices` maps each key to its label. */
export function segmented(label, choices, chosen, onchange) {
  const buttons = Object.entries(choices).map(([key, text]) =>
    h(
      "button",
      { type: "button", "aria-pressed": `${key === chosen}`, onclick: () => choose(key) },
      text,
    ),
  );
  function choose(key) {
    for (const [i, one] of Object.keys(choices).entries())
      buttons[i].setAttribute("aria-pressed", one === key);
    onchange(key);
  }
  return h(".segmented", { role: "group", "aria-label": label }, buttons);
}

/** Open the system's file chooser. */
export function chooseFiles(attributes, onchosen) {
  const input = h("input", { type: "file", ...attributes });
  input.addEventListener("change", () => onchosen([...input.files]));
  input.click();
}

/** Fill `list` page by page, as its end comes into view. `load(offset)` gives `{ total, items }`. */
export function infiniteList(list, load, render, signal, first) {
  const end = h(".list-end");
  let offset = 0;
  let busy = false;
  const watcher = new IntersectionObserver(([seen]) => seen.isIntersecting && more(), {
    rootMargin: "400px",
  });
  signal.addEventListener("abort", () => watcher.disconnect());

  function add({ total, items }) {
    list.append(...items.map(render));
    offset += items.length;
    watcher.unobserve(end);
    if (offset < total && items.length) watcher.observe(end);
    fill(end);
  }
  async function more() {
    if (busy) return;
    busy = true;
    fill(end, h(".spinner"));
    try {
      add(await load(offset));
    } catch (error) {
      if (!signal.aborted) fill(end, errorState("The list did not load", error, more));
    }
    busy = false;
  }
  if (first) add(first);
  else watcher.observe(end);
  return [list, end];
}

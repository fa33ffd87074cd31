// What a page keeps through a reload, Back and a change of tab.
//
// Each arrival at a page is a visit, with an id in `history.state`. Words and choices go in the
// address (`remember`). Files, sketches and answers go in IndexedDB under that id (`keep`), and
// the page gets them back as `kept`. The scroll position is kept without the page's help.

import { link } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { readKept, writeKept } from "./kept.js";

/** `from` is the title of the page before, and `tab` is set on a section's first page. */
export const visit = { id: 0, hash: "", from: "", title: "", tab: "" };

let draw = null;

/** The inverse of `link`, for the present address. `parts` is null if they cannot be decoded. */
export function readAddress() {
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const parameters = Object.fromEntries(new URLSearchParams(search));
  try {
    return { parts: path.split("/").map(decodeURIComponent), parameters };
  } catch {
    return { parts: null, parameters };
  }
}

/** Note the page's state in its address, without adding to the history. */
export function remember(parts, parameters) {
  history.replaceState(history.state, "", link(parts, parameters));
  visit.hash = location.hash;
}

/** Like `remember`, but it changes only the parameters given. */
export function amend(changes) {
  const { parts, parameters } = readAddress();
  remember(parts, { ...parameters, ...changes });
}

/** Keep a value that `structuredClone` accepts, such as files, as this visit's `kept[name]`. */
export const keep = (name, value) => writeKept(visit.id, name, value);

/** Open an address from `link`, and hand its page `kept`. */
export function go(hash, kept = {}, scrolled = 0) {
  const state = newState();
  for (const [name, value] of Object.entries(kept)) writeKept(state.id, name, value);
  sessionStorage[`scrolled ${state.id}`] = scrolled;
  history.pushState(state, "", hash);
  return arrive();
}

/** Draw the page again where it stands, as after an edit. It stays on screen meanwhile. */
export const refresh = () => draw({ inPlace: true });

/**
 * Like `remember`, but Back undoes it, as for a large photo. Within a visit, Back and Forward
 * call the page's `onstep(parameters)` and do not draw it again.
 */
export function step(parts, parameters) {
  history.pushState({ ...history.state, isStep: true }, "", link(parts, parameters));
  visit.hash = location.hash;
}

/** Undo the last `step`. A link may have led straight to it, so the address before is needed. */
export function stepBack(parts, parameters) {
  if (history.state?.isStep) history.back();
  else remember(parts, parameters);
}

/** An arrow to the page before, as it was left. Without one, it leads to `href`. */
export function backLink(href, label) {
  const onclick = (event) => {
    if (!visit.from || !isPlainClick(event)) return;
    event.preventDefault();
    history.back();
  };
  return h("a.back", { href, onclick }, icon("left"), visit.from || label);
}

export const isPlainClick = (event) => !(event.ctrlKey || event.metaKey || event.shiftKey);

/** Open a section's first page as it was left. */
export async function openTab(tab) {
  if (visit.tab === tab) return scrollTo(0, 0);
  const left = JSON.parse(sessionStorage[`tab ${tab}`] ?? "null");
  return left ? go(left.hash, await readKept(left.id), scrolledAt(left.id)) : go(link([tab]));
}

/** Call `show({ inPlace, isStep, scrolled })` now and whenever the page is to be drawn. */
export function followHistory(show) {
  draw = show;
  history.scrollRestoration = "manual";
  addEventListener("popstate", arrive);
  addEventListener("pagehide", leave);
  arrive();
}

const newState = () => ({ id: Date.now() + Math.random(), from: visit.title });

const scrolledAt = (id) => Number(sessionStorage[`scrolled ${id}`] ?? 0);

function leave() {
  if (!visit.title) return; // It was never drawn, so what is on screen belongs to another.
  sessionStorage[`scrolled ${visit.id}`] = scrollY;
  if (visit.tab) sessionStorage[`tab ${visit.tab}`] = JSON.stringify(visit);
}

function arrive() {
  if (!history.state?.id) history.replaceState(newState(), "");
  const { id, from } = history.state;
  const isStep = id === visit.id;
  leave();
  Object.assign(visit, { id, from, hash: location.hash }, !isStep && { title: "", tab: "" });
  return draw({ isStep, scrolled: scrolledAt(id) });
}

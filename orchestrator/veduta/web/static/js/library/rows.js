// The rows of the Library and Runs pages, and keeping them up to date while they are on screen.

import { fill, h } from "../dom.js";
import { sentence } from "../format.js";
import { icon } from "../icons.js";
import { prose } from "../widgets.js";

const BUSY_POLL_MS = 1000;
const IDLE_POLL_MS = 2500;

/**
 * Returns `update(items)`, which makes `parent`'s children match `items`. An item keeps its element
 * while it is unchanged, so what is open, focused or half pressed stays so. A changed item is given
 * to its element's `update` method if there is one, and is otherwise drawn again.
 */
export function keyedList(parent, keyOf, render) {
  let drawn = new Map();
  return (items) => {
    const before = drawn;
    drawn = new Map();
    for (const item of items) {
      const [key, json] = [keyOf(item), JSON.stringify(item)];
      const old = before.get(key);
      const element = old && (old.json === json || old.element.update) ? old.element : render(item);
      if (old?.json !== json) element.update?.(item);
      if (old?.element.open) element.open = true;
      drawn.set(key, { json, element });
    }
    for (const [key, { element }] of before)
      if (drawn.get(key)?.element !== element) element.remove();
    for (const [i, { element }] of [...drawn.values()].entries())
      if (parent.children[i] !== element) parent.insertBefore(element, parent.children[i] ?? null);
  };
}

/** An element that shows `render(data)`, and is drawn again only when `show` gets other data. */
export function part(render, selector = "div") {
  const element = h(selector);
  let drawn;
  const show = (data) => {
    const json = JSON.stringify(data);
    if (json !== drawn) fill(element, render(data));
    drawn = json;
  };
  return { element, show };
}

/**
 * Await `refresh()`, and then repeat it until `signal` is aborted: sooner if it returns true.
 * The result has `now()`, for after an action, and `faults`, which says why a repeat failed.
 */
export async function keepFresh(refresh, signal) {
  const faults = part((message) => message && notice(message));
  let isBusy = await refresh();
  let last = Promise.resolve();
  const once = async () => {
    try {
      isBusy = await refresh();
      faults.show("");
    } catch (error) {
      faults.show(error.code === "unreachable" ? "" : error.message); // The shell says that.
    }
  };
  const now = () => {
    last = last.then(once); // In turn, so that an old answer never replaces a newer one.
    return last;
  };
  (async () => {
    while (!signal.aborted) {
      await new Promise((resolve) => setTimeout(resolve, isBusy ? BUSY_POLL_MS : IDLE_POLL_MS));
      if (!document.hidden && !signal.aborted) await now();
    }
  })();
  return { now, faults: faults.element };
}

export const notice = (text, ...actions) =>
  h("p.notice", { role: "alert" }, icon("warning"), h("span", prose(sentence(text))), actions);

/** Hidden while `rows` is empty. */
export const section = (title, rows) => h("section.page-section.row-section", h("h2", title), rows);

export const line = (title, text, ...end) =>
  h(".row-line", h("div", h("strong", title), h("span.muted", text)), h("span", end));

/** A line with an icon before it. */
export function item(name, title, text, ...end) {
  const element = line(title, text, end);
  element.prepend(icon(name));
  return element;
}

/** A row that opens, if it has more to show. */
export const row = (summary, more) =>
  more ? h("details.row", h("summary", summary), h(".row-more", more)) : h(".row", summary);

export const failureRow = ({ path, reason }) =>
  h("li", h("code", path), h("span", prose(sentence(reason))));

const UNBROKEN_LENGTH = 24;

/** Join facts with dots. A line breaks between them, and within only a long one. */
export const dotted = (...parts) =>
  parts
    .flat()
    .filter(Boolean)
    .map((text) => (text.length > UNBROKEN_LENGTH ? text : text.replaceAll(" ", "\u00a0")))
    .join("\u00a0· ");

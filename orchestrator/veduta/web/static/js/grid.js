// A list that is fetched page by page, and a grid that holds only the rows near the screen.

import { clamp, fill, h } from "./dom.js";
import { errorState } from "./widgets.js";

const PAGE_SIZE = 100;
const OVERSCAN_PX = 500;
/** Firefox drops heights past 17.9 million pixels. A longer list scrolls faster instead. */
const MAX_HEIGHT_PX = 15e6;

/**
 * Fetch a list's first page. `load(offset, limit)` gives `{ total, items }`, and perhaps more,
 * which is then in `first`. `at(index)` is undefined until `await fetch(index)`.
 */
export async function pagedList(load) {
  const first = await load(0, PAGE_SIZE);
  const [pages, asked] = [new Map([[0, first.items]]), new Map()];
  const pageOf = (index) => Math.floor(index / PAGE_SIZE);
  const at = (index) => pages.get(pageOf(index))?.[index % PAGE_SIZE];
  const has = (index) => pages.has(pageOf(index));
  async function fetch(index) {
    const page = pageOf(index);
    if (!has(index)) {
      if (!asked.has(page)) asked.set(page, load(page * PAGE_SIZE, PAGE_SIZE));
      pages.set(page, (await asked.get(page).finally(() => asked.delete(page))).items);
    }
    return at(index);
  }
  return { total: first.total, first, at, has, fetch };
}

/** It lays itself out as it enters the page, so that a scroll position can be restored at once. */
class GridElement extends HTMLElement {
  onconnected = null;
  connectedCallback() {
    this.onconnected();
  }
}
customElements.define("windowed-grid", GridElement);

/**
 * Show a `pagedList` that scrolls with the page. `render(item, index)` makes a card, and all cards
 * must be equally tall. Each row is a `.grid` with the `classes` given, so CSS sets the columns.
 * `groups`, as `[{ count, heading() }]`, puts a heading above each run of items.
 * The element has `reveal(index)`, which scrolls to an item, and `firstInView()`.
 * @param {any} list
 * @param {(item: any, index: number) => Node} render
 * @param {{ signal: AbortSignal, classes?: string, groups?: any[] }} options
 */
export function windowedGrid(list, render, { signal, classes = "", groups = null }) {
  const element = new GridElement();
  const fault = h(".grid-fault");
  /** Each row is `{ top, from, to }` or `{ top, from, heading }`. */
  let [rows, fullHeight, rowHeight, width] = [[], 0, 0, 0];
  /** By index into `rows`. */
  const drawn = new Map();
  let isFetching = false;

  function measure(probe) {
    element.append(probe);
    const { gridTemplateColumns, columnGap } = getComputedStyle(probe);
    const height = probe.getBoundingClientRect().height + (parseFloat(columnGap) || 0);
    probe.remove();
    return { columns: gridTemplateColumns.split(" ").length, height };
  }

  function layOut() {
    if (!list.total || element.clientWidth === width) return;
    const anchor = width && element.getBoundingClientRect().top < 0 && firstInView();
    width = element.clientWidth;
    const { columns, height } = measure(rowElement({ from: 0, to: 1 }));
    const headingHeight = groups?.length && measure(rowElement(groups[0])).height;
    [rows, fullHeight, rowHeight] = [[], 0, height];
    let start = 0;
    for (const { count, heading } of groups ?? [{ count: list.total }]) {
      if (heading) rows.push({ top: fullHeight, from: start, heading });
      if (heading) fullHeight += headingHeight;
      for (let from = start; from < start + count; from += columns, fullHeight += height)
        rows.push({ top: fullHeight, from, to: Math.min(from + columns, start + count) });
      start += count;
    }
    element.style.height = `${Math.min(fullHeight, MAX_HEIGHT_PX)}px`;
    drawn.forEach(discard);
    if (anchor) scrollToItem(anchor, 0);
    update();
  }

  const isLoaded = ({ from, to, heading }) => heading || (list.has(from) && list.has(to - 1));

  function rowElement(row) {
    if (row.heading) return h(".grid-heading", row.heading());
    const cards = Array.from({ length: row.to - row.from }, (_, i) => {
      const item = list.at(row.from + i);
      return item === undefined ? h(".grid-blank") : render(item, row.from + i);
    });
    const made = h(`.grid${classes}`, cards);
    if (!isLoaded(row)) made.style.height = `${rowHeight}px`;
    if (!isLoaded(row)) made.ariaBusy = "true";
    return made;
  }

  function discard(row, index) {
    // Taking away the address cancels a picture's request, which removal alone does not.
    for (const image of row.querySelectorAll("img")) image.removeAttribute("src");
    row.remove();
    drawn.delete(index);
  }

  /** Binary search for the last row that passes, given that all those before it do. */
  function lastRow(passes) {
    let [low, high] = [0, rows.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (passes(rows[middle])) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** How far the rows move for each pixel that the page scrolls. */
  const speed = () =>
    fullHeight > MAX_HEIGHT_PX ? (fullHeight - innerHeight) / (MAX_HEIGHT_PX - innerHeight) : 1;

  /** Where the screen's top is among the rows, and how far they are drawn above their places. */
  function position() {
    const passed = -element.getBoundingClientRect().top;
    const shift = clamp(passed, 0, MAX_HEIGHT_PX - innerHeight) * (speed() - 1);
    return { y: passed + shift, shift };
  }

  function update() {
    if (!rows.length || !element.isConnected) return;
    const { y, shift } = position();
    const first = lastRow(({ top }) => top <= y - OVERSCAN_PX);
    const last = lastRow(({ top }) => top <= y + innerHeight + OVERSCAN_PX);
    for (const [i, row] of drawn)
      if (i < first || i > last || (row.ariaBusy && isLoaded(rows[i]))) discard(row, i);
    // The DOM stays in reading order, and no row that stays is moved, which would lose the focus.
    for (let i = first; i <= last; i++) {
      if (!drawn.has(i)) {
        const next = Math.min(...[...drawn.keys()].filter((other) => other > i));
        drawn.set(i, element.insertBefore(rowElement(rows[i]), drawn.get(next) ?? null));
      }
      drawn.get(i).style.top = `${rows[i].top - shift}px`;
    }
    const missing = rows.slice(first, last + 1).find((row) => !isLoaded(row));
    if (missing && !isFetching && !fault.isConnected) fetchRow(missing);
  }

  /** One request at a time, so that dragging the scroll bar leaves no queue behind it. */
  async function fetchRow({ from, to }) {
    isFetching = true;
    await list.fetch(list.has(from) ? to - 1 : from).catch((error) => {
      const retry = () => {
        fault.remove();
        update();
      };
      element.append(fill(fault, errorState("The list did not load", error, retry)));
    });
    isFetching = false;
    if (!signal.aborted) update();
  }

  function firstInView() {
    const y = position().y + barHeight();
    return rows[lastRow(({ top }) => top <= y + 1)]?.from ?? 0;
  }

  function scrollToItem(index, margin) {
    let i = lastRow(({ from }) => from <= index);
    if (rows[i - 1]?.heading) i -= 1;
    const top = (rows[i].top - barHeight() - margin) / speed();
    scrollBy(0, element.getBoundingClientRect().top + top);
  }

  const observer = new ResizeObserver(() => requestAnimationFrame(layOut));
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
  for (const type of ["scroll", "resize"]) addEventListener(type, update, { signal });
  return Object.assign(element, {
    onconnected: layOut,
    firstInView,
    /** With `ifHidden`, an item that is on screen stays where it is. */
    reveal(index, { ifHidden = false } = {}) {
      if (!rows.length) return;
      const offset = rows[lastRow(({ from }) => from <= index)].top - position().y;
      if (!ifHidden) scrollToItem(index, 0);
      else if (offset < 0 || offset > innerHeight - rowHeight) scrollToItem(index, innerHeight / 3);
      update();
    },
  });
}

const barHeight = () => document.querySelector("header.top")?.clientHeight ?? 0;

// A photo list's months as headings, and a rail along the window's edge that jumps through them.

import { clamp, h } from "../dom.js";
import { number } from "../format.js";

const MIN_PHOTOS_FOR_RAIL = 150;
const MIN_GROUP = 6;
const MIN_LABEL_GAP = 0.045;
const MONTH = new Intl.DateTimeFormat(undefined, { month: "long", year: "numeric" });

const monthName = (month) => MONTH.format(new Date(`${month}-15T12:00`));

/**
 * Return the `groups` of a `windowedGrid`. Each also has a `title`, a `year` and a `start`.
 * Neighbouring months with few photos share a group, so that rows are not left nearly empty.
 */
export function monthsOf({ days, undated }) {
  const spans = [];
  for (const [month, some] of Map.groupBy(days, ({ day }) => day.slice(0, 7))) {
    const count = some.reduce((sum, { photos }) => sum + photos, 0);
    const last = spans.at(-1);
    if (Math.max(last?.count, count) < MIN_GROUP)
      Object.assign(last, { oldest: month, count: last.count + count });
    else spans.push({ newest: month, oldest: month, count });
  }
  if (undated) spans.push({ newest: "", oldest: "", count: undated });
  let end = 0;
  return spans.map(({ newest, oldest, count }) => {
    const title = newest ? [...new Set([oldest, newest])].map(monthName).join(" – ") : "No date";
    const heading = () => h("h2", title, h("span.muted", number(count)));
    end += count;
    return { title, year: newest.slice(0, 4), count, start: end - count, heading };
  });
}

/** Each month's share of the rail is its share of the photos. */
export function timeRail(months, total, grid, signal) {
  if (total < MIN_PHOTOS_FOR_RAIL || months.length < 2) return null;
  const placed = (element, share) => {
    element.style.top = `${100 * share}%`;
    return element;
  };
  let last = -1;
  const years = months.flatMap(({ year, start }, i) => {
    if (!year || year === months[i - 1]?.year || start / total - last < MIN_LABEL_GAP) return [];
    last = start / total;
    return placed(h("span.rail-year", year), last);
  });
  const thumb = h("span.rail-thumb");
  const rail = h(
    ".time-rail",
    { tabindex: 0, role: "slider", "aria-label": "Month" },
    years,
    thumb,
  );
  Object.assign(rail, {
    ariaOrientation: "vertical",
    ariaValueMin: 0,
    ariaValueMax: months.length - 1,
  });
  const monthAt = (index) => months.findLastIndex(({ start }) => start <= index);

  function follow() {
    const index = grid.firstInView();
    const { title } = months[monthAt(index)];
    placed(thumb, index / total).dataset.title = title;
    Object.assign(rail, { ariaValueNow: monthAt(index), ariaValueText: title });
  }
  function drag(event) {
    if (!event.buttons) return;
    rail.setPointerCapture(event.pointerId);
    const { top, height } = rail.getBoundingClientRect();
    grid.reveal(Math.round(clamp((event.clientY - top) / height, 0, 1) * (total - 1)));
  }
  rail.addEventListener("pointerdown", drag);
  rail.addEventListener("pointermove", drag);
  rail.addEventListener("keydown", (event) => {
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    grid.reveal(months[clamp(monthAt(grid.firstInView()) + by, 0, months.length - 1)].start);
  });
  let timer = 0;
  function onscroll() {
    follow();
    rail.classList.add("is-moving");
    clearTimeout(timer);
    timer = setTimeout(() => rail.classList.remove("is-moving"), 1000);
  }
  addEventListener("scroll", onscroll, { signal });
  follow();
  return rail;
}

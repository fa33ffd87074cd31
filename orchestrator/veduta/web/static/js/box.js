// A box on a picture, as [left, top, right, bottom] from 0 to 1: showing one, and drawing one.

import { clamp } from "./dom.js";

const MAX_TAP_MOVE = 0.02;
const STEP = 0.04;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
export const BOX_KEYS = "Enter makes a box; arrow keys move it, and with Shift resize it.";

export const percent = (fraction) => `${100 * fraction}%`;

const rounded = (values) => values.map((value) => +value.toFixed(4));

/** Lay `outline`, which is positioned absolutely, over that part of its parent. Null hides it. */
export function placeBox(outline, box) {
  outline.hidden = !box;
  if (box) outline.style.inset = [box[1], 1 - box[2], 1 - box[3], box[0]].map(percent).join(" ");
  return outline;
}

/**
 * Let a drag or the keys set a box on `area`. `current()` is the box as last committed, and
 * `draw(box)` shows one while it is being dragged. `ontap([x, y])` is called for a press that does not move.
 */
export function boxInput(area, { current, draw, commit, ontap = null, minSide = 0.04 }) {
  const sides = (box) => [box[2] - box[0], box[3] - box[1]];
  const offer = (box) => Math.min(...sides(box)) >= minSide && commit(rounded(box));
  let start = null;
  function at(event) {
    const { left, top, width, height } = area.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((v) =>
      clamp(v, 0, 1),
    );
  }
  const boxTo = (event) =>
    [Math.min, Math.max].flatMap((pick) =>
      at(event).map((value, axis) => pick(value, start[axis])),
    );

  area.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    start = at(event);
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => start && draw(boxTo(event)));
  area.addEventListener("pointerup", (event) => {
    if (!start) return;
    if (ontap && Math.max(...sides(boxTo(event))) < MAX_TAP_MOVE) ontap(rounded(start));
    else offer(boxTo(event));
  });
  area.addEventListener("lostpointercapture", () => {
    start = null;
    draw(current());
  });
  area.addEventListener("keydown", (event) => {
    if (event.key === "Enter") return commit(current() ? null : [0.2, 0.2, 0.8, 0.8]);
    if (!(event.key in ARROWS && current())) return;
    event.preventDefault();
    const moves = (side) => Number(side > 1 || !event.shiftKey);
    const shift = (side) => moves(side) * STEP * ARROWS[event.key][side % 2];
    offer(current().map((value, side) => clamp(value + shift(side), 0, 1)));
  });
}

// A picture of the query, on which one object can be picked with a box or a tap.

import { clamp, h } from "../dom.js";

const MIN_SIDE = 0.04;
const MAX_TAP_MOVE = 0.02;
const STEP = 0.04;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = "Enter makes a box; arrow keys move it, and with Shift resize it.";

export const percent = (fraction) => `${100 * fraction}%`;

/**
 * Edits `picture.crop` and, if `takesTap`, `picture.tap`, and then calls `onpick`.
 * Returns the element, and `draw()` to show a change that was made elsewhere.
 */
export function cropper(picture, src, { takesTap, onpick }) {
  const [box, mark] = [h(".crop-box"), h(".tap-mark")];
  const onload = ({ target }) =>
    area.style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
  const area = h(
    ".crop-area",
    { tabindex: 0, role: "group", "aria-label": `${picture.file.name}. ${KEYS}` },
    h("img", { src, alt: "", draggable: "false", onload }),
    box,
    mark,
  );

  function draw(crop = picture.crop) {
    box.hidden = !crop;
    if (crop) box.style.inset = [crop[1], 1 - crop[2], 1 - crop[3], crop[0]].map(percent).join(" ");
    mark.hidden = !(takesTap && picture.tap);
    if (picture.tap) [mark.style.left, mark.style.top] = picture.tap.map(percent);
  }
  function commit(crop, tap = null) {
    const rounded = (values) => values?.map((value) => +value.toFixed(4));
    Object.assign(picture, { crop: rounded(crop), tap: rounded(tap) });
    draw();
    onpick();
  }
  /** @type {(box: number[]) => number[]} */
  const sides = ([left, top, right, bottom]) => [right - left, bottom - top];
  const isUsable = (crop) => Math.min(...sides(crop)) >= MIN_SIDE;
  function at(event) {
    const { left, top, width, height } = area.getBoundingClientRect();
    return [
      clamp((event.clientX - left) / width, 0, 1),
      clamp((event.clientY - top) / height, 0, 1),
    ];
  }

  let start = null;
  /** @type {(corner: number[]) => number[]} */
  const boxTo = ([x, y]) => [
    Math.min(x, start[0]),
    Math.min(y, start[1]),
    Math.max(x, start[0]),
    Math.max(y, start[1]),
  ];
  area.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    start = at(event);
    area.setPointerCapture(event.pointerId);
  });
  area.addEventListener("pointermove", (event) => start && draw(boxTo(at(event))));
  area.addEventListener("pointerup", (event) => {
    if (!start) return;
    const crop = boxTo(at(event));
    if (isUsable(crop)) commit(crop);
    else if (takesTap && Math.max(...sides(crop)) < MAX_TAP_MOVE) commit(null, start);
  });
  area.addEventListener("lostpointercapture", () => {
    start = null;
    draw();
  });
  area.addEventListener("keydown", (event) => {
    if (event.key === "Enter") return commit(picture.crop ? null : [0.2, 0.2, 0.8, 0.8]);
    if (!(event.key in ARROWS && picture.crop)) return;
    event.preventDefault();
    const moves = (side) => Number(side > 1 || !event.shiftKey);
    const next = picture.crop.map((value, side) =>
      clamp(value + moves(side) * STEP * ARROWS[event.key][side % 2], 0, 1),
    );
    if (isUsable(next)) commit(next);
  });

  draw();
  return { element: area, draw };
}

// A picture of the query, on which a box can be dragged round one object.

import { clamp, fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { button, iconButton } from "../widgets.js";

const MIN_SIDE = 0.04;
const STEP = 0.04;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = "Enter makes a box; arrow keys move it, and with Shift resize it.";

export function cropper(picture, { onchange, onremove }) {
  const box = h(".crop-box");
  const area = h(
    ".crop-area",
    { tabindex: 0, role: "group", "aria-label": `${picture.file.name}. ${KEYS}` },
    box,
  );
  const whole = button("frame", "Whole picture", () => commit(null), ".small");
  const caption = h(
    "figcaption",
    h("span", { title: picture.file.name }, picture.file.name),
    whole,
  );
  const frame = h(".part-frame", h(".spinner"));
  picture.shown.then((src) => {
    area.prepend(h("img", { src, alt: "", decoding: "async", draggable: "false" }));
    fill(frame, src ? area : h(".part-blank", icon("warning")));
  });

  function draw(crop) {
    box.hidden = whole.hidden = !crop;
    if (crop)
      box.style.inset = [crop[1], 1 - crop[2], 1 - crop[3], crop[0]]
        .map((v) => `${100 * v}%`)
        .join(" ");
  }
  function commit(crop) {
    picture.crop = crop?.map((value) => +value.toFixed(4));
    draw(picture.crop);
    onchange();
  }
  /** @type {(box: number[]) => boolean} */
  const isUsable = ([left, top, right, bottom]) => Math.min(right - left, bottom - top) >= MIN_SIDE;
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
    if (start && isUsable(boxTo(at(event)))) commit(boxTo(at(event)));
  });
  area.addEventListener("lostpointercapture", () => {
    start = null;
    draw(picture.crop);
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

  draw(picture.crop);
  return h(
    "figure.part",
    frame,
    caption,
    iconButton("close", `Remove ${picture.file.name}`, onremove, ".part-remove"),
  );
}

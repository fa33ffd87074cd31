// Thumbnails pinned to a plane without overlapping. Only those in view are in the DOM.

import { h, prefersReducedMotion } from "../dom.js";
import { number } from "../format.js";
import { picture } from "../widgets.js";

/** Candidate offsets of a pin from its point, in pin widths, best first. */
const OFFSETS = [
  [0, -0.8],
  [0, 0.8],
  [0.8, 0],
  [-0.8, 0],
  [0.9, -0.9],
  [-0.9, -0.9],
  [0.9, 0.9],
  [-0.9, 0.9],
];
const FAR_OFFSETS = [
  [0, -1.85],
  [0, 1.85],
  [1.85, 0],
  [-1.85, 0],
];
const MAX_PINS_FOR_ALL_OFFSETS = 60;

export const pinSide = (view) => (Math.min(view.width, view.height) < 480 ? 52 : 68);

/** A pin is `{ x, y, count, label, src, listeners, parent?, ahead?, classes? }`. */
export class Pins {
  element = h(".pins");
  #shown = new Map();
  #layout = { pins: null, level: 0, offsets: new Map() };

  /** Greedy label placement. It depends only on the zoom step, so panning moves no pin. */
  #place(pins, view, side) {
    const level = Math.floor(3 * Math.log2(view.scale));
    if (this.#layout.pins === pins && this.#layout.level === level) return this.#layout.offsets;
    const [scale, taken, offsets] = [2 ** (level / 3) / side, new Map(), new Map()];
    const cell = (x, y) => Math.floor(x) * 1e6 + Math.floor(y);
    const isFree = (x, y) => {
      for (let i = 0; i < 9; i++) {
        const other = taken.get(cell(x + (i % 3) - 1, y + Math.floor(i / 3) - 1));
        if (other && Math.abs(other[0] - x) < 1 && Math.abs(other[1] - y) < 1) return false;
      }
      return true;
    };
    for (const pin of pins) {
      // Behind the camera first, where it hides nothing that the camera sees.
      pin.offsets ??= pin.ahead
        ? OFFSETS.toSorted((a, b) => offsetCost(a, pin.ahead) - offsetCost(b, pin.ahead))
        : OFFSETS;
      const [x, y] = [pin.x * scale, -pin.y * scale];
      const choices =
        pins.length > MAX_PINS_FOR_ALL_OFFSETS
          ? pin.offsets.slice(0, 2)
          : [...pin.offsets, ...FAR_OFFSETS];
      const offset = choices.find(([dx, dy]) => isFree(x + dx, y + dy));
      if (!offset) continue;
      taken.set(cell(x + offset[0], y + offset[1]), [x + offset[0], y + offset[1]]);
      offsets.set(pin, offset);
    }
    this.#layout = { pins, level, offsets };
    return offsets;
  }

  /** Earlier pins are placed first. `styleOf(pin)` is `{ colour, isDimmed? }`. */
  draw(context, pins, view, styleOf) {
    const side = pinSide(view);
    const before = this.#shown;
    this.#shown = new Map();
    this.element.style.setProperty("--side", `${side - 6}px`);
    context.lineWidth = 1.5;
    for (const [pin, [dx, dy]] of this.#place(pins, view, side)) {
      const [x, y] = view.toScreen(pin.x, pin.y);
      const [left, top] = [x + dx * side, y + dy * side];
      if (left < -side || top < -side || left > view.width + side || top > view.height + side)
        continue;
      const element = before.get(pin)?.element ?? this.element.appendChild(elementOf(pin));
      if (!before.has(pin)) unfold(element, before.get(pin.parent), left, top);
      element.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
      const { colour, isDimmed = false } = styleOf(pin);
      element.classList.toggle("is-dimmed", isDimmed);
      if (colour !== before.get(pin)?.colour) element.style.setProperty("--colour", colour);
      this.#shown.set(pin, { element, left, top, colour });
      Object.assign(context, { strokeStyle: colour, globalAlpha: isDimmed ? 0.3 : 1 });
      context.beginPath();
      context.moveTo(x, y);
      context.lineTo(left, top);
      context.stroke();
    }
    context.globalAlpha = 1;
    for (const [pin, { element }] of before) {
      if (this.#shown.has(pin)) continue;
      if (element === document.activeElement)
        this.element.parentElement.focus({ preventScroll: true });
      element.remove();
    }
  }
}

/** @type {(offset: number[], ahead: number[]) => number} */
const offsetCost = ([dx, dy], [east, north]) =>
  (dx * east - dy * north) / Math.hypot(dx, dy) + 0.3 * Math.hypot(dx, dy);

function elementOf({ count, label, src, listeners, classes = "" }) {
  const attributes = { type: "button", title: label, "aria-label": label, ...listeners };
  return h(
    `button.pin${classes}`,
    attributes,
    picture(src, { lazy: false }),
    count > 1 && h("span.count", number(count)),
  );
}

/** Animate a child cluster's pin out of its parent's. */
function unfold(element, parent, left, top) {
  if (!parent || prefersReducedMotion()) return;
  const transform = [
    `translate(${parent.left - left}px, ${parent.top - top}px) scale(0.7)`,
    "none",
  ];
  element.animate({ transform }, { duration: 260, easing: "ease-out" });
}

// Pictures pinned to a plane. They make room for each other, and only those in view exist.

import { h, prefersStillness } from "../dom.js";
import { number } from "../format.js";
import { picture } from "../widgets.js";

/** Where a pin may sit, in its own sides from its point, best first. */
const SEATS = [
  [0, -0.8],
  [0, 0.8],
  [0.8, 0],
  [-0.8, 0],
  [0.9, -0.9],
  [-0.9, -0.9],
  [0.9, 0.9],
  [-0.9, 0.9],
];
const FAR_SEATS = [
  [0, -1.85],
  [0, 1.85],
  [1.85, 0],
  [-1.85, 0],
];
const FEW = 60;

export const pinSide = (view) => (Math.min(view.width, view.height) < 480 ? 52 : 68);

/** A pin is `{ x, y, count, label, src, listeners, parent?, ahead?, classes? }`. */
export class Pins {
  element = h(".pins");
  #shown = new Map();
  #seated = { pins: null };

  /** Seats depend on the zoom alone, in steps, so that nothing jumps about in a pan. */
  #seat(pins, view, side) {
    const level = Math.floor(3 * Math.log2(view.scale));
    if (this.#seated.pins === pins && this.#seated.level === level) return this.#seated.seats;
    const [scale, taken, seats] = [2 ** (level / 3) / side, new Map(), new Map()];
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
      pin.seats ??= pin.ahead
        ? SEATS.toSorted((a, b) => lean(a, pin.ahead) - lean(b, pin.ahead))
        : SEATS;
      const [x, y] = [pin.x * scale, -pin.y * scale];
      const choices = pins.length > FEW ? pin.seats.slice(0, 2) : [...pin.seats, ...FAR_SEATS];
      const seat = choices.find(([dx, dy]) => isFree(x + dx, y + dy));
      if (!seat) continue;
      taken.set(cell(x + seat[0], y + seat[1]), [x + seat[0], y + seat[1]]);
      seats.set(pin, seat);
    }
    this.#seated = { pins, level, seats };
    return seats;
  }

  /** Earlier pins have the first choice of seat. `lookOf(pin)` is `{ colour, isDimmed? }`. */
  draw(pen, pins, view, lookOf) {
    const side = pinSide(view);
    const before = this.#shown;
    this.#shown = new Map();
    this.element.style.setProperty("--side", `${side - 6}px`);
    pen.lineWidth = 1.5;
    for (const [pin, [dx, dy]] of this.#seat(pins, view, side)) {
      const [x, y] = view.toScreen(pin.x, pin.y);
      const [left, top] = [x + dx * side, y + dy * side];
      if (left < -side || top < -side || left > view.width + side || top > view.height + side)
        continue;
      const element = before.get(pin)?.element ?? this.element.appendChild(elementOf(pin));
      if (!before.has(pin)) unfold(element, before.get(pin.parent), left, top);
      element.style.translate = `${Math.round(left)}px ${Math.round(top)}px`;
      const { colour, isDimmed = false } = lookOf(pin);
      element.classList.toggle("is-dimmed", isDimmed);
      if (colour !== before.get(pin)?.colour) element.style.setProperty("--colour", colour);
      this.#shown.set(pin, { element, left, top, colour });
      Object.assign(pen, { strokeStyle: colour, globalAlpha: isDimmed ? 0.3 : 1 });
      pen.beginPath();
      pen.moveTo(x, y);
      pen.lineTo(left, top);
      pen.stroke();
    }
    pen.globalAlpha = 1;
    for (const [pin, { element }] of before) {
      if (this.#shown.has(pin)) continue;
      if (element === document.activeElement)
        this.element.parentElement.focus({ preventScroll: true });
      element.remove();
    }
  }
}

const lean = ([dx, dy], [east, north]) =>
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

/** A cluster's parts come out of its own pin. */
function unfold(element, parent, left, top) {
  if (!parent || prefersStillness()) return;
  const transform = [
    `translate(${parent.left - left}px, ${parent.top - top}px) scale(0.7)`,
    "none",
  ];
  element.animate({ transform }, { duration: 260, easing: "ease-out" });
}

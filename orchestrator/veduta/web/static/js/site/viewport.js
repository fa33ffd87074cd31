// Which part of a plane is on screen. The plane's y points up.

import { clamp, prefersReducedMotion } from "../dom.js";

const FLIGHT_MS = 420;

export class Viewport {
  x = 0;
  y = 0;
  /** Pixels per unit. */
  scale = 1;
  width = 0;
  height = 0;
  minScale = 0;
  maxScale = Infinity;
  #flight = 0;
  #goal = null;

  constructor(onchange) {
    this.onchange = onchange;
  }

  toScreen(x, y) {
    return [
      this.width / 2 + (x - this.x) * this.scale,
      this.height / 2 - (y - this.y) * this.scale,
    ];
  }

  toPlane(left, top) {
    return [
      this.x + (left - this.width / 2) / this.scale,
      this.y - (top - this.height / 2) / this.scale,
    ];
  }

  /** The view that holds all `points`, with room for their pins. */
  around(points) {
    const range = (axis) =>
      points.reduce(
        ([low, high], p) => [Math.min(low, p[axis]), Math.max(high, p[axis])],
        [Infinity, -Infinity],
      );
    const [[left, right], [bottom, top]] = [range(0), range(1)];
    const room = (side) => side - Math.min(0.36 * side, 220);
    const scale = clamp(
      Math.min(room(this.width) / (right - left), room(this.height) / (top - bottom)),
      this.minScale,
      this.maxScale,
    );
    return { x: (left + right) / 2, y: (bottom + top) / 2, scale };
  }

  jump(view) {
    cancelAnimationFrame(this.#flight);
    this.#goal = null;
    Object.assign(this, view);
    this.onchange();
  }

  fly({ x = this.x, y = this.y, scale = this.scale }) {
    const goal = { x, y, scale: clamp(scale, this.minScale, this.maxScale) };
    if (prefersReducedMotion()) return this.jump(goal);
    const [from, started] = [{ ...this }, performance.now()];
    const ratio = goal.scale / from.scale;
    const step = () => {
      const eased = 1 - (1 - Math.min((performance.now() - started) / FLIGHT_MS, 1)) ** 3;
      // Moving in step with the view's width makes every point travel in a straight line.
      const way = Math.abs(ratio - 1) < 1e-3 ? eased : (1 - ratio ** -eased) / (1 - 1 / ratio);
      this.jump({
        x: from.x + (x - from.x) * way,
        y: from.y + (y - from.y) * way,
        scale: from.scale * ratio ** eased,
      });
      if (eased < 1) [this.#flight, this.#goal] = [requestAnimationFrame(step), goal];
    };
    step();
  }

  /** The handlers for `surface`. */
  get gestures() {
    return {
      drag: (dx, dy) => this.jump({ x: this.x - dx / this.scale, y: this.y + dy / this.scale }),
      zoom: (factor, at) => {
        const [x, y] = this.toPlane(...at);
        const scale = clamp(this.scale * factor, this.minScale, this.maxScale);
        const kept = this.scale / scale;
        this.jump({ x: x + (this.x - x) * kept, y: y + (this.y - y) * kept, scale });
      },
      step: (factor) => this.fly({ ...this.#goal, scale: (this.#goal ?? this).scale * factor }),
    };
  }
}

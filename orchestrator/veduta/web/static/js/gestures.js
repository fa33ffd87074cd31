// Mouse, touch and keys as drags, zooms and taps.

import { h } from "./dom.js";
import { iconButton } from "./widgets.js";

const DRAG_THRESHOLD_PX = 4;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEYS = { "+": 1.6, "=": 1.6, "-": 1 / 1.6 };

/**
 * A focusable surface that holds `children`. It calls `drag(dx, dy, isSecondary)`,
 * `zoom(factor, [x, y])` at once, `step(factor)` for a smooth zoom, `tap([x, y])` and `reset()`.
 */
export function surface(label, { drag, zoom, step = zoom, tap = null, reset }, ...children) {
  const element = h(".surface", { tabindex: 0, role: "group", "aria-label": label }, children);
  const pointers = new Map();
  let moved = false;
  const at = (event) => {
    const { left, top } = element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const on = (type, listener, options) => element.addEventListener(type, listener, options);

  on("pointerdown", (event) => {
    if (event.isPrimary) pointers.clear();
    if (!pointers.size) moved = false;
    pointers.set(event.pointerId, at(event));
  });
  on("pointermove", (event) => {
    const before = pointers.get(event.pointerId);
    if (!before || !event.buttons) return;
    const now = at(event);
    const [dx, dy] = [now[0] - before[0], now[1] - before[1]];
    if (!moved && Math.hypot(dx, dy) < DRAG_THRESHOLD_PX) return;
    moved = true;
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, now);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (!other) return drag(dx, dy, event.shiftKey || event.buttons > 1);
    /** @type {(point: number[]) => number} */
    const gap = ([x, y]) => Math.max(Math.hypot(x - other[0], y - other[1]), 1);
    drag(dx / 2, dy / 2, true);
    zoom(gap(now) / gap(before), [(now[0] + other[0]) / 2, (now[1] + other[1]) / 2]);
  });
  for (const type of ["pointerup", "pointercancel"])
    on(type, (event) => pointers.delete(event.pointerId));
  on("contextmenu", (event) => event.preventDefault());
  on(
    "click",
    (event) => {
      if (moved && event.detail) event.stopPropagation();
      else if (event.target.matches("canvas")) tap?.(at(event));
    },
    true,
  );
  on(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
      zoom(2 ** (-Math.max(-200, Math.min(pixels, 200)) / 300), at(event));
    },
    { passive: false },
  );
  on("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) drag(...ARROWS[event.key].map((way) => 40 * way), event.shiftKey);
    else if (event.key in ZOOM_KEYS) step(ZOOM_KEYS[event.key]);
    else if (event.key === "0") reset();
    else return;
    event.preventDefault();
  });

  const tools = h(
    ".stage-tools",
    iconButton("plus", "Zoom in", () => step(ZOOM_KEYS["+"])),
    iconButton("minus", "Zoom out", () => step(ZOOM_KEYS["-"])),
    iconButton("frame", "Reset the view", reset),
  );
  return [element, tools];
}

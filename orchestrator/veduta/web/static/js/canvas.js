// A canvas that keeps to its box, and draws at most once a frame.

import { h } from "./dom.js";

const INKS = ["text", "muted", "line", "stage", "surface", "accent", "danger"];

/** The theme's colours as a canvas takes them. */
function readInks(element) {
  const read = (name) => {
    element.style.color = `var(--${name})`;
    return getComputedStyle(element).color;
  };
  const inks = Object.fromEntries(INKS.map((name) => [name, read(name)]));
  return { ...inks, isDark: parseInt(inks.text.slice(4)) > 128 };
}

/** `draw({ width, height, ratio, inks })` gets the size in CSS pixels. */
export function liveCanvas(signal, draw) {
  const canvas = h("canvas");
  let [width, height, inks, asked] = [0, 0, null, 0];

  function paint() {
    cancelAnimationFrame(asked);
    asked = 0;
    if (!width || !height || signal.aborted) return;
    const ratio = Math.min(devicePixelRatio, 2);
    const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
    if (canvas.width !== across || canvas.height !== down)
      Object.assign(canvas, { width: across, height: down });
    draw({ width, height, ratio, inks: (inks ??= readInks(canvas)) });
  }
  const redraw = () => (asked ||= requestAnimationFrame(paint));
  const recolour = () => {
    inks = null;
    redraw();
  };
  const watcher = new ResizeObserver(([{ contentRect }]) => {
    ({ width, height } = contentRect);
    paint();
  });
  watcher.observe(canvas);
  signal.addEventListener("abort", () => watcher.disconnect());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", recolour, { signal });
  addEventListener("themechange", recolour, { signal });
  return { canvas, redraw };
}

/** Return the canvas's 2D context, cleared, in CSS pixels. */
export function cleared(canvas, ratio) {
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(ratio, ratio);
  return pen;
}

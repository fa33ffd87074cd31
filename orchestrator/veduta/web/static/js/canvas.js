// A canvas that follows its element's size and redraws at most once per frame.

import { h } from "./dom.js";

const THEME_COLOURS = ["text", "muted", "line", "stage", "surface", "accent", "danger"];

/** Resolve the theme's CSS variables to colours that a canvas accepts. */
function readTheme(element) {
  const read = (name) => {
    element.style.color = `var(--${name})`;
    return getComputedStyle(element).color;
  };
  const theme = Object.fromEntries(THEME_COLOURS.map((name) => [name, read(name)]));
  return { ...theme, isDark: parseInt(theme.text.slice(4), 10) > 128 };
}

/** `draw({ width, height, ratio, theme })` gets the size in CSS pixels. */
export function responsiveCanvas(signal, draw) {
  const canvas = h("canvas");
  let [width, height, theme, pendingFrame] = [0, 0, null, 0];

  function paint() {
    cancelAnimationFrame(pendingFrame);
    pendingFrame = 0;
    if (!width || !height || signal.aborted) return;
    const ratio = Math.min(devicePixelRatio, 2);
    const [pixelWidth, pixelHeight] = [Math.round(width * ratio), Math.round(height * ratio)];
    if (canvas.width !== pixelWidth || canvas.height !== pixelHeight)
      Object.assign(canvas, { width: pixelWidth, height: pixelHeight });
    theme ??= readTheme(canvas);
    draw({ width, height, ratio, theme });
  }
  const redraw = () => (pendingFrame ||= requestAnimationFrame(paint));
  const recolour = () => {
    theme = null;
    redraw();
  };
  const observer = new ResizeObserver(([{ contentRect }]) => {
    ({ width, height } = contentRect);
    paint();
  });
  observer.observe(canvas);
  signal.addEventListener("abort", () => observer.disconnect());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", recolour, { signal });
  addEventListener("themechange", recolour, { signal });
  return { canvas, redraw };
}

/** Return the canvas's 2D context, clearedContext, in CSS pixels. */
export function clearedContext(canvas, ratio) {
  const context = canvas.getContext("2d");
  context.reset();
  context.scale(ratio, ratio);
  return context;
}

// A Leaflet map with parallels and meridians, and over them the tiles of the user's tile server.
// Leaflet takes a string as markup, so only elements are ever handed to it.

import { fill, h } from "../dom.js";
import { degrees } from "../format.js";
import { button, iconButton } from "../widgets.js";

/** The page loads Leaflet as a classic script. */
export const L = globalThis.L;

const MAX_TILE_ZOOM = 19;
const TILE_PATIENCE_MS = 8000;

/** The largest of 1, 2 and 5 times a power of ten that is at most `limit`. */
export function roundBelow(limit) {
  const power = 10 ** Math.floor(Math.log10(limit));
  return power * ([5, 2].find((digit) => digit * power <= limit) ?? 1);
}

/**
 * Return the `map`, its `element`, and a `credit` line that also reports tiles that fail.
 * `tiles` is an address with {z}, {x} and {y}. Without it nothing is requested.
 * `onsize(isFirst)` is called when the element has been given a size.
 */
export function baseMap({ tiles, credit, signal }, options, onsize) {
  const element = h(".map");
  element.style.position = "absolute"; // Or else Leaflet, which sees no style sheet yet, sets its own.
  const map = L.map(element, {
    attributionControl: false,
    zoomControl: false,
    trackResize: false,
    maxZoom: MAX_TILE_ZOOM,
    ...options,
  });
  const line = h("p.stage-credit", tiles && credit);
  gridLayer(L.GridLayer, { createTile: (at) => graticuleTile(map, at) }).addTo(map);
  if (tiles) tileLayer(tiles, line, credit).addTo(map);
  let isFirst = true;
  const observer = new ResizeObserver(([{ contentRect }]) => {
    if (!contentRect.width) return;
    map.invalidateSize();
    onsize(isFirst);
    isFirst = false;
  });
  observer.observe(element);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    // The page stays on screen until the next is ready, and a zoom may still be ending.
    setTimeout(() => map.remove(), 5000);
  });
  return { map, element, credit: line };
}

export const zoomButtons = (map, reset) =>
  h(
    ".stage-tools",
    iconButton("plus", "Zoom in", () => map.zoomIn()),
    iconButton("minus", "Zoom out", () => map.zoomOut()),
    iconButton("frame", "Reset the view", reset),
  );

/** A layer that keeps its old tiles until the new ones are there, also when the view jumps. */
function gridLayer(Base, methods, ...parameters) {
  const Layer = Base.extend({
    ...methods,
    getEvents() {
      const { viewprereset: _, ...events } = Base.prototype.getEvents.call(this);
      return events;
    },
  });
  return new Layer(...parameters);
}

function tileLayer(template, line, credit) {
  const getTileUrl = (at) => template.replace(/\{([xyz])\}/g, (_, name) => at[name]);
  const options = { maxNativeZoom: MAX_TILE_ZOOM, maxZoom: 23, className: "map-tiles", zIndex: 2 };
  const layer = gridLayer(L.TileLayer, { getTileUrl }, template, options);
  let [timer, hasFailed] = [0, false];
  const retry = () => layer.redraw();
  const complain = (text) => fill(line, text, button("", "Try again", retry, ".small"));
  const wait = () => {
    clearTimeout(timer);
    timer = setTimeout(complain, TILE_PATIENCE_MS, "The tile server does not answer");
  };
  return layer.on({
    loading() {
      hasFailed = false;
      wait();
    },
    tileload: wait,
    tileerror: () => (hasFailed = true),
    load() {
      clearTimeout(timer);
      if (hasFailed) complain("Some of the map's tiles did not load");
      else fill(line, credit);
    },
  });
}

/** Lines at round degrees, in a grey that suits both themes. Every other crossing is labelled. */
function graticuleTile(map, { x, y, z }) {
  const [side, margin, ratio] = [256, 100, Math.min(devicePixelRatio, 2)];
  const canvas = h("canvas", { width: side * ratio, height: side * ratio });
  const context = canvas.getContext("2d");
  const corner = L.point(x * side, y * side);
  const [northWest, southEast] = [-margin, side + margin].map((offset) =>
    map.unproject(corner.add([offset, offset]), z),
  );
  const step = z < 2 ? 60 : Math.min(roundBelow(400 / 2 ** z), 30);
  const digits = Math.max(-Math.floor(Math.log10(step)), 0);
  context.scale(ratio, ratio);
  context.font = "10.5px Inter, system-ui, sans-serif";
  const multiples = (low, high) => {
    const first = Math.ceil(low / step);
    return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => first + i);
  };
  const pixel = (row, column) =>
    map
      .project([row * step, column * step], z)
      .subtract(corner)
      .round();
  const rows = multiples(Math.max(southEast.lat, -85), Math.min(northWest.lat, 85));
  const columns = multiples(northWest.lng, southEast.lng);
  context.fillStyle = "#8089923d";
  for (const row of rows) context.fillRect(0, pixel(row, 0).y, side, 1);
  for (const column of columns) context.fillRect(pixel(0, column).x, 0, 1, side);
  if (z < 1) return canvas; // Labels would overlap.
  context.fillStyle = "#808992";
  for (const row of rows) {
    for (const column of columns.filter((one) => (one + row) % 2 === 0)) {
      const at = pixel(row, column);
      const longitude = L.Util.wrapNum(column * step, [-180, 180], true);
      context.fillText(degrees(row * step, "NS", digits), at.x + 5, at.y - 5);
      context.fillText(degrees(longitude, "EW", digits), at.x + 5, at.y + 14);
    }
  }
  return canvas;
}

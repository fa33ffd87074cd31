// A Web Mercator base map, in metres that are true to scale at `origin`.

import { clamp, h } from "../dom.js";
import { prose } from "../widgets.js";

const RADIUS = 6378137;
const TILE = 256;
const MAX_ZOOM = 19;
const MAX_TILES = 300;
const RADIANS = Math.PI / 180;

const mercatorY = (latitude) => Math.asinh(Math.tan(clamp(latitude, -85, 85) * RADIANS));

/** The largest of 1, 2 and 5 times a power of ten that is at most `limit`. */
export function roundBelow(limit) {
  const power = 10 ** Math.floor(Math.log10(limit));
  return power * ([5, 2].find((digit) => digit * power <= limit) ?? 1);
}

export class Basemap {
  #images = new Map();

  /** Without `tiles`, an address with {z}, {x} and {y}, it shows parallels and meridians. */
  constructor(origin, { tiles, credit }, onload) {
    this.origin = origin;
    this.tiles = tiles;
    this.onload = onload;
    this.radius = RADIUS * Math.cos(origin.latitude * RADIANS);
    this.circumference = 2 * Math.PI * this.radius;
    const hint = tiles === null && prose("`veduta serve --tiles URL` puts a map under this");
    this.credit = h("p.stage-credit", tiles ? credit : hint);
  }

  toPlane({ latitude, longitude }) {
    return [
      (longitude - this.origin.longitude) * RADIANS * this.radius,
      (mercatorY(latitude) - mercatorY(this.origin.latitude)) * this.radius,
    ];
  }

  toEarth([x, y]) {
    const latitude =
      Math.atan(Math.sinh(y / this.radius + mercatorY(this.origin.latitude))) / RADIANS;
    return { latitude, longitude: this.origin.longitude + x / this.radius / RADIANS };
  }

  draw(context, view, theme) {
    if (this.tiles) this.#drawTiles(context, view, theme);
    else this.#drawGraticule(context, view, theme);
  }

  #drawTiles(context, view, theme) {
    const zoom = clamp(
      Math.round(Math.log2((this.circumference * view.scale) / TILE)),
      0,
      MAX_ZOOM,
    );
    const [count, west] = [2 ** zoom, this.toPlane({ latitude: 0, longitude: -180 })];
    const [left, top] = view.toScreen(west[0], west[1] + this.circumference / 2);
    const side = (this.circumference * view.scale) / count;
    for (
      let row = Math.max(Math.floor(-top / side), 0);
      row < count && top + row * side < view.height;
      row++
    ) {
      for (let column = Math.floor(-left / side); left + column * side < view.width; column++) {
        const box = [left + column * side, top + row * side, side + 0.5, side + 0.5];
        this.#drawTile(context, zoom, ((column % count) + count) % count, row, box);
      }
    }
    context.save();
    Object.assign(context, { fillStyle: theme.stage, globalAlpha: theme.isDark ? 0.6 : 0.25 });
    context.fillRect(0, 0, view.width, view.height);
    context.restore();
  }

  /** Until a tile has loaded, draw the matching part of a coarser one. */
  #drawTile(context, zoom, column, row, box) {
    const address = (up) =>
      this.tiles
        .replace("{z}", zoom - up)
        .replace("{x}", column >> up)
        .replace("{y}", row >> up);
    if (!this.#images.has(address(0)))
      this.#images.set(address(0), h("img", { onload: this.onload, src: address(0) }));
    if (this.#images.size > MAX_TILES) this.#images.delete(this.#images.keys().next().value);
    for (let up = 0; up <= Math.min(zoom, 5); up++) {
      const image = this.#images.get(address(up));
      if (!(image?.complete && image.naturalWidth)) continue;
      const part = image.naturalWidth / 2 ** up;
      return context.drawImage(
        image,
        (column % 2 ** up) * part,
        (row % 2 ** up) * part,
        part,
        part,
        ...box,
      );
    }
  }

  #drawGraticule(context, view, theme) {
    const [first, last] = [view.toPlane(0, view.height), view.toPlane(view.width, 0)].map((point) =>
      this.toEarth(point),
    );
    const step = Math.min(roundBelow(((last.longitude - first.longitude) * 300) / view.width), 30);
    const digits = Math.max(-Math.floor(Math.log10(step)), 0);
    Object.assign(context, {
      strokeStyle: theme.line,
      fillStyle: theme.muted,
      lineWidth: 1,
      font: "11px Inter, system-ui, sans-serif",
    });
    context.beginPath();
    for (const [axis, signs] of [
      ["longitude", "EW"],
      ["latitude", "NS"],
    ]) {
      const most = Math.min(last[axis], axis === "latitude" ? 85 : Infinity);
      for (let i = Math.ceil(first[axis] / step); i * step < most; i++) {
        const [x, y] = view
          .toScreen(...this.toPlane({ ...first, [axis]: i * step }))
          .map((at) => Math.round(at) + 0.5);
        const degrees = ((((i * step + 180) % 360) + 360) % 360) - 180;
        const label = `${Math.abs(degrees).toFixed(digits)}° ${signs[+(degrees < 0)]}`;
        if (axis === "longitude") {
          context.rect(x, -1, 0, view.height + 2);
          context.fillText(label, x + 5, view.height - 44);
        } else {
          context.rect(-1, y, view.width + 2, 0);
          context.fillText(label, 8, y - 5);
        }
      }
    }
    context.stroke();
  }
}

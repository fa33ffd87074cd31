// All the sites that have a position, on one map.

import { clearedContext, responsiveCanvas } from "../canvas.js";
import { h } from "../dom.js";
import { counted, siteTitle } from "../format.js";
import { surface } from "../gestures.js";
import { Basemap } from "./basemap.js";
import { drawDots } from "./cameras.js";
import { Pins } from "./pins.js";
import { COLOURS } from "./tree.js";
import { Viewport } from "./viewport.js";

const MAX_NAMED = 100;

export function worldMap(sites, { photo, onopen, tiles, credit, signal }) {
  const { canvas, redraw } = responsiveCanvas(signal, draw);
  const [view, pins] = [new Viewport(redraw), new Pins()];
  const basemap = new Basemap({ latitude: 0, longitude: 0 }, { tiles, credit }, redraw);
  const points = sites.map((site) => basemap.toPlane(site.position));
  const all = sites.map((site, i) => ({
    x: points[i][0],
    y: points[i][1],
    count: site.photos,
    label: `${siteTitle(site)}, ${counted(site.photos, "photo")}`,
    src: photo(site.covers[0], 160),
    listeners: { onclick: () => onopen(site) },
  }));
  const home = () => ({
    ...view.around(points),
    ...(sites.length === 1 && { x: points[0][0], y: points[0][1], scale: 0.2 }),
  });

  function draw({ width, height, ratio, theme }) {
    const isFirst = !view.width;
    Object.assign(view, { width, height, minScale: 400 / basemap.circumference, maxScale: 3 });
    if (isFirst) Object.assign(view, home());
    const context = clearedContext(canvas, ratio);
    basemap.draw(context, view, theme);
    pins.draw(context, all, view, () => ({ colour: COLOURS[0] }));
    const spots = points.map((point) => view.toScreen(...point));
    drawDots(context, spots, COLOURS[0], theme.surface);
    Object.assign(context, {
      font: "600 13px Inter, system-ui, sans-serif",
      textAlign: "center",
      fillStyle: theme.text,
      lineWidth: 3,
    });
    spots.slice(0, MAX_NAMED).forEach(([x, y], i) => {
      if (
        spots.some(
          ([left, top], j) => j !== i && Math.abs(left - x) < 110 && Math.abs(top - y) < 110,
        )
      )
        return;
      context.strokeText(siteTitle(sites[i]), x, y + 20);
      context.fillText(siteTitle(sites[i]), x, y + 20);
    });
  }
  const actions = { ...view.gestures, reset: () => view.fly(home()) };
  return h(
    ".stage.world",
    surface("Map of the sites", actions, canvas, pins.element),
    basemap.credit,
  );
}

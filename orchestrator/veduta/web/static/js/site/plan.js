// A site from above. The zoom chooses the layer, and each of its clusters shows its representative.

import { clearedContext, responsiveCanvas } from "../canvas.js";
import { clamp, fill, h } from "../dom.js";
import { counted, number } from "../format.js";
import { surface } from "../gestures.js";
import { icon } from "../icons.js";
import { roundBelow } from "../map/base.js";
import { underlay } from "../map/underlay.js";
import { drawCameras, drawDots, drawGeotags, drawWedge, photoNear } from "./cameras.js";
import { Pins, pinSide } from "./pins.js";
import { colouringLayer, isWithin, partsOf } from "./tree.js";
import { Viewport } from "./viewport.js";

export function planView(site) {
  const { plan, layers, cloud, located, signal } = site;
  const { canvas, redraw } = responsiveCanvas(signal, draw);
  const [view, pins] = [new Viewport(redraw), new Pins()];
  const pinsByLayer = makePins(site);
  const { core: extent } = site;
  const ruler = h(".ruler");
  const steps = layers.map((clusters, layer) => {
    const label = `Layer ${layer + 1}: ${counted(clusters.length, layer === layers.length - 1 ? "photo" : "cluster")}`;
    return h(
      "button",
      { type: "button", title: label, "aria-label": label, onclick: () => showLayer(layer) },
      number(clusters.length),
    );
  });
  let [basemap, onEarth, shownLayer] = [null, false, -1];

  /** The scale from which a layer's pins have room. */
  const threshold = (layer) => (1.15 * pinSide(view)) / plan.layers[layer].spacing;
  const layerAt = (scale) =>
    Math.max(
      layers.findLastIndex((_, layer) => scale >= threshold(layer)),
      0,
    );

  function showLayer(layer) {
    const [from, to] = [
      threshold(layer),
      layer + 1 < layers.length ? threshold(layer + 1) : Infinity,
    ];
    const whole = view.around(extent);
    const scale = Math.min(Math.max(whole.scale, 1.05 * from), 0.95 * to);
    const gap = ({ center }) => Math.hypot(center[0] - view.x, center[1] - view.y);
    const pinned = layers[Math.min(layer, shownLayer)].map((cluster) => cluster.photo);
    const [x, y] = pinned.reduce((best, photo) => (gap(photo) < gap(best) ? photo : best)).center;
    view.fly(scale < 1.5 * whole.scale ? { ...whole, scale } : { x, y, scale });
  }

  /** The view at which a cluster has just split into its children. */
  function viewOf(cluster) {
    if (!cluster.parent) return view.around(extent);
    const framed = view.around(cluster.photos.map((photo) => photo.center));
    const parted = partsOf(cluster)[0]?.layer ?? layers.length - 1;
    const maxScale =
      parted + 1 < layers.length ? 0.95 * threshold(parted + 1) : 1.6 * threshold(parted);
    return {
      ...framed,
      scale: Math.max(Math.min(framed.scale, maxScale), 1.05 * threshold(parted)),
    };
  }

  function draw(frame) {
    const isFirst = !view.width;
    Object.assign(view, { width: frame.width, height: frame.height });
    view.minScale = onEarth
      ? 400 / basemap.circumference
      : Math.min(threshold(0), threshold(1) / 3);
    view.maxScale = Math.max(
      12 * threshold(layers.length - 1),
      (20 * view.width) / plan.viewing_distance,
    );
    if (isFirst)
      Object.assign(
        view,
        site.memory.plan ??
          (located ? view.around([...extent, located.photo.center]) : viewOf(site.focus)),
      );
    site.memory.plan = { x: view.x, y: view.y, scale: view.scale };
    const [context, layer, { scale }] = [
      clearedContext(canvas, frame.ratio),
      layerAt(view.scale),
      view,
    ];
    const [left, top] = view.toScreen(0, 0);
    if (onEarth) basemap.follow(view);
    const size = clamp(Math.sqrt(scale * plan.viewing_distance) / 8, 1, 3);
    context.globalAlpha = frame.theme.isDark ? 0.75 : 0.9;
    cloud.draw(
      context,
      [
        [scale, 0, 0, left],
        [0, -scale, 0, top],
        [0, 0, 0, 1],
      ],
      size,
      frame,
    );
    context.globalAlpha = 1;
    if (onEarth) drawGeotags(context, plan.photos, view, frame.theme);
    if (layer !== shownLayer) site.pointed = null; // A removed pin gets no pointerleave.
    const [colouring, picked] = [
      Math.min(layer, colouringLayer(site.focus)),
      site.pointed ?? site.focus,
    ];
    const styleOf = ({ cluster }) =>
      cluster
        ? {
            colour: cluster.photo.clusters[colouring].colour,
            isDimmed: !touches(cluster, site.focus),
          }
        : { colour: LOCATED_COLOUR };
    pins.draw(context, pinsByLayer[layer], view, styleOf);
    drawCameras(context, plan.photos, view, colouring, picked, frame.theme);
    for (const photo of [located?.photo, site.marked].filter(Boolean)) {
      const spot = view.toScreen(...photo.center);
      Object.assign(context, { fillStyle: LOCATED_COLOUR, globalAlpha: 0.3 });
      drawWedge(context, spot, photo, 70);
      context.globalAlpha = 1;
      drawDots(context, [spot], LOCATED_COLOUR, frame.theme.surface, 7);
    }
    if (layer !== shownLayer)
      for (const [i, step] of steps.entries()) step.ariaPressed = i === layer;
    shownLayer = layer;
    if (plan.metres_per_unit) {
      const pixelsPerMetre = scale / plan.metres_per_unit;
      const metres = roundBelow(110 / pixelsPerMetre);
      ruler.style.width = `${metres * pixelsPerMetre}px`;
      ruler.textContent =
        metres < 1000 ? `${+metres.toPrecision(1)} m` : `${number(metres / 1000)} km`;
    }
  }

  const actions = {
    ...view.gestures,
    reset: () => site.choose(layers[0][0]),
    tap(at) {
      const photo = photoNear(plan.photos, at, ({ center }) => view.toScreen(center[0], center[1]));
      if (photo) site.open(photo);
    },
  };
  const credit = h("div");
  const north = plan.in_metres && h("span", { title: "North is up" }, icon("north"));
  const element = h(
    ".stage",
    surface(
      "Plan of the site. Arrow keys move it; plus and minus zoom.",
      actions,
      canvas,
      pins.element,
    ),
    h(
      ".layer-steps",
      h("span", "Layers"),
      h(".segmented", { role: "group", "aria-label": "Layers" }, steps),
    ),
    plan.metres_per_unit && h(".stage-scale", north, ruler),
    credit,
  );
  return {
    element,
    redraw,
    follow: () => view.width && view.fly(viewOf(site.focus)),
    setOnEarth(wanted) {
      onEarth = wanted;
      if (onEarth && !basemap) {
        basemap = underlay(plan.origin, site, redraw);
        element.prepend(basemap.element);
      }
      if (basemap) basemap.element.hidden = !onEarth;
      fill(credit, onEarth && basemap.credit);
      if (!onEarth && view.width && view.scale < threshold(0) / 2) view.fly(viewOf(site.focus));
      redraw();
    },
  };
}

const LOCATED_COLOUR = "#e5383b";

const touches = (a, b) => (a.layer < b.layer ? isWithin(b.photo, a) : isWithin(a.photo, b));

/** For each layer its pins, the largest clusters first. A located photo comes before them all. */
function makePins({ layers, located, photo, choose, open, pointing }) {
  const made = new Map();
  const at = ({ center: [x, y], forward }) => ({ x, y, ahead: forward });
  const found = located && {
    ...at(located.photo),
    label: "Your photo",
    src: located.src,
    classes: ".is-found",
    listeners: { onclick: () => open(located.photo) },
  };
  const pinOf = (cluster) => ({
    ...at(cluster.photo),
    cluster,
    parent: made.get(cluster.parent),
    count: cluster.photos.length,
    label:
      cluster.photos.length > 1
        ? `${counted(cluster.photos.length, "photo")} like ${cluster.photo.name}`
        : cluster.photo.name,
    src: photo(cluster.photo.id, 160),
    listeners: { onclick: () => choose(cluster), ...pointing(cluster) },
  });
  return layers.map((clusters) => {
    for (const cluster of clusters) made.set(cluster, pinOf(cluster));
    const pins = clusters.map((cluster) => made.get(cluster)).sort((a, b) => b.count - a.count);
    return found ? [found, ...pins] : pins;
  });
}

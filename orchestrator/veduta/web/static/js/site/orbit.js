// A site in 3D: its points, and each camera as a frustum.

import { clearedContext, responsiveCanvas } from "../canvas.js";
import { clamp, h } from "../dom.js";
import { surface } from "../gestures.js";
import { cross, dot, scaled, sum } from "../vectors.js";
import { photoNear } from "./cameras.js";
import { colouringLayer, isWithin, partsOf } from "./tree.js";

const MAX_FRUSTUMS = 400;
/** The share of the view that the site takes at first. */
const FILL = 0.88;
const CORNERS = [
  [-1, -1],
  [1, -1],
  [1, 1],
  [-1, 1],
];

function sphereRound(points) {
  const bound = (pick) =>
    points.reduce((corner, point) => corner.map((value, axis) => pick(value, point[axis])));
  const [low, high] = [bound(Math.min), bound(Math.max)];
  const radius = Math.hypot(...sum(high, scaled(low, -1))) / 2;
  return { middle: scaled(sum(low, high), 0.5), radius };
}

export function orbitView(site) {
  const { plan, cloud, located, signal } = site;
  const { canvas, redraw } = responsiveCanvas(signal, draw);
  const images = new Map();
  const sphere = sphereRound(site.core);
  const span = 2 * sphere.radius;
  let target, distance, heading, pitch, focal, rows;
  if (site.memory.orbit) ({ target, distance, heading, pitch } = site.memory.orbit);

  /** Frame the site, from behind the located camera if there is one, or else the focus's. */
  function home({ width, height }) {
    const points = located ? [...site.core, located.photo.center] : site.core;
    const [east, north] = (located ?? site.focus).photo.forward;
    [heading, pitch] = [Math.atan2(north, east) + 0.3, 0.45];
    target = sphereRound(points).middle;
    const [right, down, forward] = axes();
    const [halfWidth, halfHeight] = [width, height].map((side) => (FILL * side) / 2 / focal);
    const margin = located ? span / 12 : 0; // Its frustum reaches this far.
    distance = points.reduce((most, point) => {
      const offset = sum(point, scaled(target, -1));
      const [across, up] = [right, down].map((axis) => Math.abs(dot(offset, axis)) + margin);
      return Math.max(most, Math.max(across / halfWidth, up / halfHeight) - dot(offset, forward));
    }, span / 4);
  }
  function reset() {
    target = null;
    redraw();
  }
  function axes() {
    const forward = [
      Math.cos(pitch) * Math.cos(heading),
      Math.cos(pitch) * Math.sin(heading),
      -Math.sin(pitch),
    ];
    const right = [Math.sin(heading), -Math.cos(heading), 0];
    return [right, cross(forward, right), forward];
  }
  /** Left, top and depth, or null behind the eye. */
  function project(point) {
    const [x, y, w] = rows.map((row) => dot(row, point) + row[3]);
    return w > 0.01 * distance ? [x / w, y / w, w] : null;
  }
  function imageOf(photo) {
    if (!images.has(photo))
      images.set(photo, h("img", { onload: redraw, src: photo.src ?? site.photo(photo.id, 160) }));
    return images.get(photo);
  }

  function drawFrustum(context, photo, colour, depth, image) {
    const down = cross(photo.forward, photo.right);
    /** @type {(signs: number[]) => number[]} */
    const corner = ([x, y]) =>
      sum(
        photo.forward,
        scaled(photo.right, x * photo.half_view[0]),
        scaled(down, y * photo.half_view[1]),
      );
    const [apex, ...base] = [
      photo.center,
      ...CORNERS.map((at) => sum(photo.center, scaled(corner(at), depth))),
    ].map(project);
    if (!apex || !base.every(Boolean)) return;
    if (image?.naturalWidth) {
      const [[x, y], across, , below] = base;
      context.save();
      context.clip(new Path2D(`M${base.map((at) => at.slice(0, 2)).join("L")}`));
      context.transform(across[0] - x, across[1] - y, below[0] - x, below[1] - y, x, y);
      context.drawImage(image, -0.02, -0.02, 1.06, 1.06);
      context.restore();
    }
    Object.assign(context, {
      strokeStyle: colour,
      lineWidth: image ? 1.75 : 1.1,
      lineJoin: "round",
    });
    context.beginPath();
    base.forEach(([x, y], i) => {
      context.moveTo(apex[0], apex[1]);
      context.lineTo(x, y);
      context.lineTo(base[(i + 1) % 4][0], base[(i + 1) % 4][1]);
    });
    context.stroke();
  }

  function draw(frame) {
    focal = 1.15 * Math.min(frame.width, 1.25 * frame.height);
    if (!target) home(frame);
    site.memory.orbit = { target, distance, heading, pitch };
    const [right, down, forward] = axes();
    const eye = sum(target, scaled(forward, -distance));
    const row = (axis, half) => sum(scaled(axis, focal), scaled(forward, half));
    rows = [row(right, frame.width / 2), row(down, frame.height / 2), forward].map((r) => [
      ...r,
      -dot(r, eye),
    ]);
    const context = clearedContext(canvas, frame.ratio);
    cloud.draw(context, rows, clamp(Math.sqrt((focal * span) / distance) / 15, 1, 3), frame);
    const [parts, depth] = [partsOf(site.focus), span / 45];
    const layer = colouringLayer(site.focus);
    const isCrowded = plan.photos.length > MAX_FRUSTUMS;
    const hasFrustum = (photo) =>
      !isCrowded || (site.focus.photos.length <= MAX_FRUSTUMS && isWithin(photo, site.focus));
    for (const photo of plan.photos) {
      const colour = photo.clusters[layer].colour;
      context.globalAlpha = isWithin(photo, site.pointed ?? site.focus) ? 1 : 0.25;
      if (hasFrustum(photo)) drawFrustum(context, photo, colour, isCrowded ? depth / 3 : depth);
      else {
        const spot = project(photo.center);
        context.fillStyle = colour;
        if (spot) context.fillRect(Math.round(spot[0]) - 1, Math.round(spot[1]) - 1, 3, 3);
      }
    }
    context.globalAlpha = 1;
    for (const part of parts.slice(0, 24))
      drawFrustum(context, part.photo, part.colour, 2.4 * depth, imageOf(part.photo));
    if (located)
      drawFrustum(context, located.photo, frame.theme.danger, 3 * depth, imageOf(located.photo));
  }

  const actions = {
    drag(dx, dy, pans) {
      const [right, down] = axes();
      if (pans)
        target = sum(
          target,
          scaled(right, (-dx * distance) / focal),
          scaled(down, (-dy * distance) / focal),
        );
      else [heading, pitch] = [heading - dx * 0.006, clamp(pitch + dy * 0.006, -1.55, 1.55)];
      redraw();
    },
    zoom(factor) {
      distance = clamp(distance / factor, span / 50, 20 * span);
      redraw();
    },
    tap(at) {
      const photo = photoNear(plan.photos, at, ({ center }) => project(center));
      if (photo) site.open(photo);
    },
    reset,
  };
  const hint = h("p.stage-hint", "Drag to turn · with Shift to move");
  return {
    element: h(".stage", surface("The site in 3D. Arrow keys turn it.", actions, canvas), hint),
    redraw,
  };
}

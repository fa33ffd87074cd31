// Cameras as visible from above: a dot for the position and a wedge for the field of view.

import { isWithin } from "./tree.js";

const MAX_WEDGES = 250;
const TAP_RADIUS_PX = 16;

export function drawDots(context, spots, colour, outline, radius = 4) {
  Object.assign(context, { fillStyle: colour, strokeStyle: outline, lineWidth: 1.5 });
  for (const [x, y] of spots) {
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fill();
    context.stroke();
  }
}

export function drawWedge(context, spot, photo, length) {
  const [x, y] = spot;
  const heading = Math.atan2(-photo.forward[1], photo.forward[0]);
  const half = Math.atan(photo.half_view[0]);
  context.beginPath();
  context.moveTo(x, y);
  context.arc(x, y, length, heading - half, heading + half);
  context.fill();
}

/** Coloured by cluster in `layer`; those outside `focus` are faint, doubtful ones hollow. */
export function drawCameras(context, photos, view, layer, focus, theme) {
  const visible = [];
  for (const photo of photos) {
    const spot = view.toScreen(photo.center[0], photo.center[1]);
    if (spot[0] > -30 && spot[1] > -30 && spot[0] < view.width + 30 && spot[1] < view.height + 30)
      visible.push([photo, spot]);
  }
  for (const [photo, spot] of visible) {
    const [colour, strength] = [photo.clusters[layer].colour, isWithin(photo, focus) ? 1 : 0.22];
    if (context.fillStyle !== colour) context.fillStyle = colour;
    if (visible.length > MAX_WEDGES) {
      context.globalAlpha = 0.6 * strength;
      context.fillRect(Math.round(spot[0]) - 1, Math.round(spot[1]) - 1, 3, 3);
      continue;
    }
    context.globalAlpha = 0.28 * strength;
    drawWedge(context, spot, photo, 30);
    context.globalAlpha = strength;
    if (photo.doubt) drawDots(context, [spot], theme.surface, colour);
    else drawDots(context, [spot], colour, theme.surface);
  }
  context.globalAlpha = 1;
}

/** A line from each camera to its photo's geotag. */
export function drawGeotags(context, photos, view, theme) {
  const tagged = photos.filter((photo) => photo.geotag_at);
  const isCrowded = tagged.length > MAX_WEDGES;
  for (const photo of tagged) {
    if (isCrowded && !photo.geotag_fault) continue;
    const [from, to] = [view.toScreen(...photo.center), view.toScreen(...photo.geotag_at)];
    // A tag can be half the Earth away, and a canvas would draw every dash of that.
    const share = Math.min(8000 / Math.hypot(to[0] - from[0], to[1] - from[1]), 1);
    const colour = photo.geotag_fault ? theme.danger : theme.muted;
    Object.assign(context, { strokeStyle: colour, lineWidth: photo.geotag_fault ? 2 : 1 });
    context.setLineDash(photo.geotag_fault ? [6, 5] : [2, 3]);
    context.beginPath();
    context.moveTo(...from);
    context.lineTo(from[0] + (to[0] - from[0]) * share, from[1] + (to[1] - from[1]) * share);
    context.stroke();
    context.setLineDash([]);
    drawDots(context, [to], theme.stage, colour, photo.geotag_fault ? 5 : 2.5);
  }
}

/** The photo whose spot on screen is nearest to a tap, if any is within reach. */
export function photoNear(photos, [x, y], spotOf) {
  let [nearest, minGap] = [null, TAP_RADIUS_PX];
  for (const photo of photos) {
    const spot = spotOf(photo);
    const gap = spot ? Math.hypot(spot[0] - x, spot[1] - y) : Infinity;
    if (gap < minGap) [nearest, minGap] = [photo, gap];
  }
  return nearest;
}

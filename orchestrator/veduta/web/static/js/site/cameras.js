// Cameras as seen from above: a dot for the spot, and a wedge for what it sees.

import { isWithin } from "./tree.js";

const MOST_WEDGES = 250;
const REACH = 16;

export function drawDots(pen, spots, colour, rim, radius = 4) {
  Object.assign(pen, { fillStyle: colour, strokeStyle: rim, lineWidth: 1.5 });
  for (const [x, y] of spots) {
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}

export function drawWedge(pen, [x, y], photo, length) {
  const heading = Math.atan2(-photo.forward[1], photo.forward[0]);
  const half = Math.atan(photo.half_view[0]);
  pen.beginPath();
  pen.moveTo(x, y);
  pen.arc(x, y, length, heading - half, heading + half);
  pen.fill();
}

/** Each takes the colour of its cluster in `layer`; those outside `focus` are faint. */
export function drawCameras(pen, photos, view, layer, focus, inks) {
  const seen = [];
  for (const photo of photos) {
    const spot = view.toScreen(photo.center[0], photo.center[1]);
    if (spot[0] > -30 && spot[1] > -30 && spot[0] < view.width + 30 && spot[1] < view.height + 30)
      seen.push([photo, spot]);
  }
  for (const [photo, spot] of seen) {
    const [colour, strength] = [photo.clusters[layer].colour, isWithin(photo, focus) ? 1 : 0.22];
    if (pen.fillStyle !== colour) pen.fillStyle = colour;
    if (seen.length > MOST_WEDGES) {
      pen.globalAlpha = 0.6 * strength;
      pen.fillRect(Math.round(spot[0]) - 1, Math.round(spot[1]) - 1, 3, 3);
      continue;
    }
    pen.globalAlpha = 0.28 * strength;
    drawWedge(pen, spot, photo, 30);
    pen.globalAlpha = strength;
    drawDots(pen, [spot], colour, inks.surface);
  }
  pen.globalAlpha = 1;
}

/** A line from each camera to where its file says that it stood. */
export function drawGeotags(pen, photos, view, inks) {
  const tagged = photos.filter((photo) => photo.geotag_at);
  const isCrowded = tagged.length > MOST_WEDGES;
  for (const photo of tagged) {
    if (isCrowded && !photo.geotag_fault) continue;
    const [from, to] = [view.toScreen(...photo.center), view.toScreen(...photo.geotag_at)];
    // A tag can be half the Earth away, and a canvas would draw every dash of that.
    const share = Math.min(8000 / Math.hypot(to[0] - from[0], to[1] - from[1]), 1);
    const colour = photo.geotag_fault ? inks.danger : inks.muted;
    Object.assign(pen, { strokeStyle: colour, lineWidth: photo.geotag_fault ? 2 : 1 });
    pen.setLineDash(photo.geotag_fault ? [6, 5] : [2, 3]);
    pen.beginPath();
    pen.moveTo(...from);
    pen.lineTo(from[0] + (to[0] - from[0]) * share, from[1] + (to[1] - from[1]) * share);
    pen.stroke();
    pen.setLineDash([]);
    drawDots(pen, [to], inks.stage, colour, photo.geotag_fault ? 5 : 2.5);
  }
}

/** The photo whose spot on screen is nearest to a tap, if any is within reach. */
export function photoNear(photos, [x, y], spotOf) {
  let [nearest, least] = [null, REACH];
  for (const photo of photos) {
    const spot = spotOf(photo);
    const gap = spot ? Math.hypot(spot[0] - x, spot[1] - y) : Infinity;
    if (gap < least) [nearest, least] = [photo, gap];
  }
  return nearest;
}

// A map beneath a site's plan. It takes no input, and follows the plan's viewport.

import { baseMap, L } from "./base.js";

const FIXED = { zoomSnap: 0, maxZoom: 32, keyboard: false, fadeAnimation: false };

/** The plan is in metres east and north of `origin`. */
export function underlay(origin, options, onsize) {
  const { map, element, credit } = baseMap(options, FIXED, onsize);
  element.inert = true;
  const { SphericalMercator } = L.Projection;
  const middle = SphericalMercator.project(L.latLng(origin.latitude, origin.longitude));
  const stretch = 1 / Math.cos((origin.latitude * Math.PI) / 180);
  const circumference = (2 * Math.PI * SphericalMercator.R) / stretch;
  function follow({ x, y, scale }) {
    const centre = SphericalMercator.unproject(middle.add([x * stretch, y * stretch]));
    map.setView(centre, Math.log2((circumference * scale) / 256), { animate: false });
  }
  return { element, credit, circumference, follow };
}

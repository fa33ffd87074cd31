// All the sites that have a position, on one map. Those that would overlap share a marker.

import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { picture } from "../widgets.js";
import { baseMap, L, zoomButtons } from "./base.js";

const MARKER_PX = 62;
const SPACING_PX = 96;
const FIT = { padding: [50, 60], maxZoom: 16 };

const placeOf = ({ position }) => L.latLng(position.latitude, position.longitude);

/**
 * `sites` come largest first. `start` is a view that `onview` reported earlier. `oncrowd(sites)`
 * is called for a marker whose sites no zoom can part.
 */
export function worldMap(sites, options) {
  const { photo, onopen, oncrowd, start = "", onview } = options;
  const fit = (some, more) => map.fitBounds(some.map(placeOf), { ...FIT, ...more });
  const { map, element, credit } = baseMap(
    options,
    { minZoom: 0, zoomSnap: 0.5, worldCopyJump: true },
    (isFirst) => {
      if (!isFirst) return;
      const view = start.split(",").map(Number);
      if (view.length === 3 && view.every(Number.isFinite)) map.setView(view.slice(0, 2), view[2]);
      else fit(sites);
    },
  );
  element.role = "group";
  element.ariaLabel = "Map of the sites";
  /** A marker for each group in view, by the group's first site and size. */
  let markers = new Map();

  function markerOf(group) {
    const [site, isAlone] = [group[0], group.length === 1];
    const title = isAlone ? site.title : counted(group.length, "site");
    const onclick = () => {
      if (isAlone) onopen(site);
      else if (map.getZoom() < map.getMaxZoom()) fit(group, { maxZoom: map.getZoom() + 8 });
      else oncrowd(group);
    };
    const html = h(
      "button.pin.site-marker",
      { type: "button", title, onclick },
      picture(photo(site.covers[0], 160), { lazy: false }),
      !isAlone && h("span.count", { "aria-hidden": "true" }, number(group.length)),
      h("span.site-marker-title", title),
    );
    const icon = L.divIcon({ html, className: "", iconSize: [0, 0] });
    html.style.setProperty("--side", `${MARKER_PX}px`);
    return L.marker(placeOf(site), { icon, keyboard: false }).addTo(map);
  }

  map.on("moveend", () => {
    if (options.signal.aborted) return;
    const [before, inView] = [markers, map.getBounds().pad(0.3)];
    markers = new Map();
    for (const group of grouped(sites, (site) => map.project(placeOf(site)))) {
      const key = `${group[0].id} ${group.length}`;
      if (inView.contains(placeOf(group[0]))) markers.set(key, before.get(key) ?? markerOf(group));
    }
    for (const [key, marker] of before) if (!markers.has(key)) marker.remove();
    const { lat, lng } = map.getCenter();
    onview([lat.toFixed(5), lng.toFixed(5), map.getZoom()].join());
  });
  return h(
    ".stage.world",
    element,
    zoomButtons(map, () => fit(sites)),
    credit,
  );
}

/** Greedy clustering on a grid: each site joins the first earlier one within `SPACING_PX`. */
function grouped(sites, pixelOf) {
  const cells = new Map();
  for (const site of sites) {
    const at = pixelOf(site).divideBy(SPACING_PX);
    const cell = (i) =>
      `${Math.floor(at.x) + (i % 3) - 1} ${Math.floor(at.y) + Math.floor(i / 3) - 1}`;
    const near = Array.from({ length: 9 }, (_, i) => cells.get(cell(i))).find(
      (other) => other && Math.abs(other.at.x - at.x) < 1 && Math.abs(other.at.y - at.y) < 1,
    );
    if (near) near.sites.push(site);
    else cells.set(cell(4), { at, sites: [site] });
  }
  return [...cells.values()].map((group) => group.sites);
}

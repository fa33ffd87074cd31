// A form's field for a position: typed, pasted from another map, or tapped on this one.

import { h } from "../dom.js";
import { baseMap, L, zoomButtons } from "./base.js";

/** Read "48.858, 2.294", or coordinates as the app prints them. */
export function parsePosition(text) {
  const angle = String.raw`([-+−]?\d+(?:\.\d+)?)\s*°?\s*`;
  const found = text.trim().match(new RegExp(`^${angle}([NS]?)[\\s,;]+${angle}([EW]?)$`, "i"));
  if (!found) return null;
  const signed = (value, side) => Number(value.replace("−", "-")) * (/[SW]/i.test(side) ? -1 : 1);
  const [latitude, longitude] = [signed(found[1], found[2]), signed(found[3], found[4])];
  return Math.abs(latitude) <= 90 && Math.abs(longitude) <= 180 ? { latitude, longitude } : null;
}

/** The field is named `position`. It starts at `start`, if that is known. */
export function positionPicker(start, options) {
  const input = h("input.field", {
    name: "position",
    required: true,
    autocomplete: "off",
    placeholder: "48.85837, 2.29448",
    value: start && `${start.latitude.toFixed(6)}, ${start.longitude.toFixed(6)}`,
    oninput: () => show(true),
  });
  const { map, element, credit } = baseMap(options, { worldCopyJump: true }, (isFirst) => {
    if (!isFirst) return;
    map.setView([25, 0], 1);
    show(true);
  });
  const dot = L.circleMarker([0, 0], {
    radius: 8,
    color: "#fff",
    fillColor: "#e5383b",
    fillOpacity: 1,
  });

  function show(centres) {
    const at = parsePosition(input.value);
    input.setCustomValidity(at ? "" : "Give a latitude and a longitude, such as 48.85837, 2.29448");
    if (!at) return;
    if (centres) map.setView([at.latitude, at.longitude], 16, { animate: false });
    dot.setLatLng([at.latitude, at.longitude]).addTo(map);
  }
  map.on("click", ({ latlng }) => {
    const { lat, lng } = latlng.wrap();
    input.value = `${lat.toFixed(6)}, ${lng.toFixed(6)}`;
    show(false);
  });
  return [
    h("label", "Latitude and longitude", input),
    h(
      ".stage.picker",
      element,
      zoomButtons(map, () => show(true)),
      credit,
    ),
  ];
}

// Choosing one of a site's exports, and downloading it.

import { address } from "../api.js";
import { formDialog } from "../dialogs.js";
import { h } from "../dom.js";
import { checkedDownload } from "../model/download.js";

/** Each has a title, what it is for, and whether it needs the site to be on the map. */
const FORMATS = {
  html: ["Web page", "The plan, the 3D view and small photos, without file names, times or places"],
  dataset: [
    "Training dataset",
    "Undistorted photos and cameras, for Gaussian splatting and nerfstudio",
  ],
  colmap: ["COLMAP model", "Cameras and points that fit the original files"],
  ply: ["Points as PLY", "In the site's own frame"],
  laz: ["Points as LAZ", "At their place on Earth", true],
  geojson: ["GeoJSON", "The cameras and clusters, for a map", true],
  csv: ["Table of photos", "A CSV file, for a spreadsheet"],
  xmp: ["XMP sidecars", "Position, heading and site, for a photo library"],
};

export function exportDialog(at, plan, signal) {
  const choice = ([value, [title, purpose, needsMap]], i) => {
    const disabled = needsMap && !plan.origin;
    return h(
      "label.option",
      h("input", { type: "radio", name: "format", value, checked: i === 0, disabled }),
      h(
        "span",
        h("strong", title),
        h("span", disabled ? "Needs geotags, or two pinned photos" : purpose),
      ),
    );
  };
  formDialog({
    title: `Export ${plan.title}`,
    body: h(".options", Object.entries(FORMATS).map(choice)),
    action: "Download",
    onsubmit: ({ format }) => checkedDownload(address([...at, "export", format])),
    signal,
  });
}

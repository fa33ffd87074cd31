// The query's pictures, sketch and mesh, beside the hits.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { iconButton } from "../widgets.js";
import { cropper } from "./cropper.js";
import { query, removePicture } from "./query.js";
import { sketchPad } from "./sketch.js";

/** `onedit` is called when a part changes, and `onremoved` when one is removed. */
export function queryParts({ onedit, onremoved }) {
  const handlers = (remove) => ({
    onchange: onedit,
    onremove() {
      remove();
      onremoved();
    },
  });
  const { pictures, sketch, mesh } = query;
  return [
    sketch &&
      sketchPad(
        sketch,
        handlers(() => (query.sketch = null)),
      ),
    pictures.map((picture) =>
      cropper(
        picture,
        handlers(() => removePicture(picture)),
      ),
    ),
    mesh &&
      h(
        "figure.part",
        h(".part-frame", h(".part-blank", icon("cube"))),
        h("figcaption", h("span", mesh.file.name)),
        iconButton(
          "close",
          `Remove ${mesh.file.name}`,
          handlers(() => (query.mesh = null)).onremove,
          ".part-remove",
        ),
      ),
    pictures.length &&
      h("p.parts-hint", "Drag a box round one object. More pictures of it sharpen the search."),
  ];
}

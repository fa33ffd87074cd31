// Models as cards in a grid.

import { address, link } from "../api.js";
import { h } from "../dom.js";
import { dimensions, fileName } from "../format.js";
import { badge, picture } from "../widgets.js";

const SIDE = devicePixelRatio > 1.25 ? 352 : 208;

export const rotationText = (viewpoint) =>
  viewpoint?.rotation
    .flat()
    .map((value) => +value.toFixed(3))
    .join();

export const viewAddress = (collection, id, viewpoint, side = SIDE) =>
  address(["meshes", collection.name, "models", id, "picture"], {
    rotation: rotationText(viewpoint),
    side,
  });

/**
 * With `viewpoint`, the model is shown from there, on the card and on its page.
 * @param {any} collection
 * @param {any} model
 * @param {{ viewpoint?: object, label?: string, lazy?: boolean }} [options]
 */
export function modelCard(collection, model, { viewpoint, label, lazy } = {}) {
  const isShaded = viewpoint || !model.coloured;
  const source = isShaded
    ? viewAddress(collection, model.id, viewpoint)
    : address(["meshes", collection.name, "models", model.id, "thumbnail"]);
  const href = link(["models", collection.name, model.id], { view: rotationText(viewpoint) });
  return h(
    "a.card.model-card",
    { href, title: model.path },
    h(
      isShaded ? ".card-picture.is-shaded" : ".card-picture",
      picture(source, { lazy }),
      label && h("span.card-label", label),
    ),
    h(
      ".card-text",
      h("strong", fileName(model.path)),
      h("span", dimensions(model)),
      model.paths.length > 1 && badge(`${model.paths.length} copies`),
    ),
  );
}

export const skeletons = (count) =>
  Array.from({ length: count }, () =>
    h(".card.skeleton", h(".card-picture"), h(".card-text", h("i"), h("i"))),
  );

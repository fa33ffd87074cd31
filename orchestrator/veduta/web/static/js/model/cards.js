// Models as cards in a grid.

import { address, link } from "../api.js";
import { h } from "../dom.js";
import { counted, dimensions, fileName, sentence } from "../format.js";
import { badge, emptyState, picture } from "../widgets.js";

/** A stored thumbnail is sharp enough for a plain screen, and costs the service no drawing. */
const IS_DENSE = devicePixelRatio > 1.25;
const SIDE = IS_DENSE ? 352 : 208;
/** The last whole words of a name that fit on a line, or else its last letters. */
const NAME_TAIL = /(?<=[\s_-])[^\s_-].{4,15}$|.{0,9}$/su;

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

export const thumbnailAddress = (collection, id) =>
  address(["meshes", collection.name, "models", id, "thumbnail"]);

/** The link to a model's page, which names the model after the same copy. */
export const modelLink = (collection, model, viewpoint) =>
  link(["models", collection.name, model.id], {
    view: rotationText(viewpoint),
    path: model.paths.length > 1 && model.path,
  });

/** A file with no folder of its own is a kit by itself. */
export const isInKit = ({ path, kit }) => ["/", "!/"].some((mark) => path.startsWith(kit + mark));

/** An object is at home in its file, and a file in its kit or folder. */
function nameAndHome(model) {
  const name = fileName(model.path);
  const mark = name.lastIndexOf("#");
  if (model.part_of) return [name.slice(mark + 1), `in ${name.slice(0, mark)}`];
  return [name, fileName(isInKit(model) ? model.kit : model.path.slice(0, -name.length - 1))];
}

/** A long name takes two lines and loses its middle, since its end tells a kit's files apart. */
function clippedName(name) {
  const at = name.search(NAME_TAIL);
  return h("strong.clipped-name", h("span", name.slice(0, at)), h("span", name.slice(at)));
}

/**
 * With `viewpoint`, the model is shown from there, on the card and on its page.
 * @param {any} collection
 * @param {any} model
 * @param {{ viewpoint?: object, label?: string, lazy?: boolean }} [options]
 */
export function modelCard(collection, model, { viewpoint, label, lazy } = {}) {
  const isShaded = viewpoint || !model.coloured;
  const source =
    viewpoint || (isShaded && IS_DENSE)
      ? viewAddress(collection, model.id, viewpoint)
      : thumbnailAddress(collection, model.id);
  const [name, home] = nameAndHome(model);
  const more = model.others_in_kit?.length;
  return h(
    "a.card.model-card",
    { href: modelLink(collection, model, viewpoint), title: model.path },
    h(
      isShaded ? ".card-picture.is-shaded" : ".card-picture",
      picture(source, { lazy }),
      label && h("span.card-label", label),
    ),
    h(
      ".card-text",
      clippedName(name),
      h("span", dimensions(model)),
      h(model.tags.length ? "span.card-tags" : "span", model.tags.join(", ") || home || "/"),
      more
        ? badge(`+${more} in its kit`)
        : model.paths.length > 1 && badge(`${model.paths.length} copies`),
    ),
  );
}

export const skeletons = (count) =>
  Array.from({ length: count }, () =>
    h(".card.skeleton", h(".card-picture"), h(".card-text", h("i"), h("i"))),
  );

/** How a duplicate compares with the first of its group. */
export function relationLabel(copy) {
  if (copy.exact) return "Same shape";
  if (copy.archived && copy.same_surface) return "Same shape, in an archive";
  return copy.same_surface ? "Same shape, other data" : "Remeshed";
}

/** How a relative does. */
export function differences({ scale, mirrored = false, altered = false }) {
  const found = [
    scale !== 1 && `scaled × ${+scale.toPrecision(3)}`,
    mirrored && "mirrored",
    altered && "altered",
  ];
  return sentence(found.filter(Boolean).join(", "));
}

/** The page of a collection that has no model, where no search or filter could help. */
export function noModels({ name, failed }, menu) {
  const title = failed ? "No file could be read" : "No models yet";
  const text = failed
    ? `${counted(failed, "file")} of the collection ${name} failed, so it has no models.`
    : `The collection ${name} has no models.`;
  const way = h("a.button.primary", { href: link(["library"]) }, failed ? "See why" : "Add some");
  return { title, content: emptyState(failed ? "warning" : "cube", title, text, way, menu) };
}

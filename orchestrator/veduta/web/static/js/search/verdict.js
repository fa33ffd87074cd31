// The answer to "which model is this?": what was found, drawn over the photos, or that nothing was.

import { address } from "../api.js";
import { percent } from "../box.js";
import { h } from "../dom.js";
import { counted, fileName } from "../format.js";
import { icon } from "../icons.js";
import { differences, modelCard } from "../model/cards.js";
import { button } from "../widgets.js";

const COLOURS = ["2f9e44", "1c7ed6", "e8590c", "9c36b5", "d6336c", "8a5a2b", "e03131", "0c8599"];
const NEAREST = 4;
const OVERLAY_SIDE = 800;
const RELATIONS = {
  same: "Same shape",
  scan: "Matches the scan",
  mirrored: "Mirrored",
  revised: "Revised",
  different: "Different",
};

const colourOf = (place) => COLOURS[place % COLOURS.length];

/** No photo gives certainty, so neither end of the scale is shown. */
const likelihood = ({ probability }) =>
  probability < 0.01 ? "under 1%" : `${Math.min(Math.round(100 * probability), 99)}%`;

function cardLabel(candidate) {
  const { match } = candidate;
  if (!match) return likelihood(candidate);
  return RELATIONS[match.relation] ?? differences({ scale: 1 / match.scale });
}

function twinAdvice(candidate, results) {
  const names = results.filter(({ id }) => candidate.twins.includes(id)).map(({ path }) => path);
  const side = candidate.next_view?.side;
  const photo = side === "front" ? "A closer photo" : `A photo from the ${side}`;
  const way = side ? `${photo} would tell them apart.` : "They differ only in size, or inside.";
  return `${[candidate.path, ...names].map(fileName).join(" and ")} look the same here. ${way}`;
}

export const comparing = () =>
  h(
    ".verdict.is-waiting",
    { role: "status" },
    h(".spinner"),
    h(
      "div",
      h("h2", "Comparing"),
      h(
        "p",
        "This takes a few seconds. The very first photo takes longer, as two networks are downloaded.",
      ),
    ),
  );

/**
 * `overlay` is that of `queryParts`. `isFiltered` says that only some models were compared.
 * Pointing at a card draws that model alone, found or not.
 */
export function verdictOf(
  collection,
  results,
  { overlay, isFiltered, isPhoto, hasUnused, onsimilar },
) {
  const found = results.filter((one) => one.found);
  const nearest = results.filter((one) => !one.found).slice(0, NEAREST);
  const isFirstTwin = (one, i) => !found.slice(0, i).some(({ id }) => one.twins.includes(id));
  const distinct = found.filter(isFirstTwin);

  function layers(candidate, { projection, box }, { naturalWidth, naturalHeight }) {
    const place = found.indexOf(candidate);
    const scale = OVERLAY_SIDE / Math.max(naturalWidth, naturalHeight);
    const [width, height] = [naturalWidth, naturalHeight].map((side) =>
      Math.max(Math.round(side * scale), 16),
    );
    const colour = place < 0 ? "495057" : colourOf(place);
    const src = address(["meshes", collection.name, "models", candidate.id, "overlay"], {
      projection: projection.flat().map((value) => +value.toPrecision(6)),
      width,
      height,
      colour,
    });
    const number = place >= 0 && h("span.overlay-number", `${place + 1}`);
    const [left, top] = box.map(percent);
    if (number) Object.assign(number.style, { left, top, background: `#${colour}` });
    return [h("img", { src, alt: `${fileName(candidate.path)}, as fitted` }), number];
  }
  const draw = (candidates) =>
    overlay((number, image) =>
      candidates.map((one) =>
        one.detections
          .filter(({ picture }) => picture === number)
          .map((at) => layers(one, at, image)),
      ),
    );

  function card(candidate) {
    const place = found.indexOf(candidate);
    const number = place >= 0 && isPhoto ? `${place + 1} · ` : "";
    const made = modelCard(collection, candidate, {
      viewpoint: candidate.detections[0]?.viewpoint,
      label: number + cardLabel(candidate),
    });
    if (place >= 0) made.style.setProperty("--label", `#${colourOf(place)}`);
    for (const type of ["mouseenter", "focus"])
      made.addEventListener(type, () => draw([candidate]));
    for (const type of ["mouseleave", "blur"]) made.addEventListener(type, () => draw(distinct));
    return made;
  }

  const absent = isFiltered ? "Not among the filtered models" : "Not in this collection";
  const doubt = isPhoto
    ? "No model fits well enough. If the object is small or partly hidden, tap it or add a photo."
    : "No model has this shape.";
  const advice = found.length
    ? distinct.filter(({ twins }) => twins.length).map((one) => twinAdvice(one, results))
    : [doubt];
  const check = isPhoto && found.length && "Check the drawn edges against the photo.";
  const unused = hasUnused && `Only the ${isPhoto ? "photos count" : "mesh counts"} here.`;
  draw(distinct);
  return [
    h(
      found.length ? ".verdict.is-found" : ".verdict",
      icon(found.length ? "check" : "search"),
      h(
        "div",
        h("h2", found.length ? `Found ${counted(found.length, "model")}` : absent),
        [check, ...advice, unused].map((text) => text && h("p", text)),
      ),
    ),
    found.length && h(".grid.is-found", found.map(card)),
    nearest.length && [
      h("h3.nearest", found.length ? "Also compared" : "The nearest, which do not match"),
      h(".grid.is-nearest", nearest.map(card)),
    ],
    !found.length && h(".list-end", button("", "Show similar models", onsimilar)),
  ];
}

// The corrections and exclusions that users have made, each with a way to undo it.

import { photoAddress } from "../api.js";
import { h } from "../dom.js";
import { coordinates, counted, fileName, number } from "../format.js";
import { pagedList, windowedGrid } from "../grid.js";
import { badge, button, picture } from "../widgets.js";

function namesOf(paths) {
  const names = paths.slice(0, 2).map((path) => (path ? fileName(path) : "a photo that has left"));
  return paths.length > 2
    ? `${names.join(", ")} and ${number(paths.length - 2)} more`
    : names.join(" and ");
}

const TITLES = {
  split: ({ photos }) => `Split off ${counted(photos.length, "photo")}`,
  merge: () => "Merged two sites",
  attach: ({ photos }) => `Added ${counted(photos.length, "photo")} to a site`,
  pin: ({ photos, position }) =>
    `Pinned ${photos.length > 1 ? "a site" : "a photo"} at ${coordinates(position, 4)}`,
  distance: ({ metres }) => `Put two photos ${number(metres)} m apart`,
};

/** `changes` is the reply of `GET corrections`. The newest correction comes first. */
export async function changeList(collection, { corrections, exclusions }, edit, signal) {
  const all = [
    ...corrections.toReversed().map((one) => ({
      ...one,
      title: TITLES[one.kind](one),
      undo: () => edit.undoCorrection(one.id),
    })),
    ...exclusions.map((one) => ({
      ...one,
      photos: one.ids,
      title: one.ids.length > 1 ? "Excluded the match between two photos" : "Excluded a photo",
      undo: () => edit.include(one.ids, one.ids.length > 1),
    })),
  ];
  const row = ({ title, photos, paths, applied, undo }) =>
    h(
      ".change",
      h(".change-picture", paths[0] && picture(photoAddress(collection.name, photos[0], 160))),
      h(
        "span",
        h("strong", { title }, title),
        h("span.muted", !applied && badge("Not applied", "warn"), namesOf(paths)),
      ),
      edit && button("undo", "Undo", undo, ".small"),
    );
  const list = await pagedList(async (offset, limit) => ({
    total: all.length,
    items: all.slice(offset, offset + limit),
  }));
  return windowedGrid(list, row, { signal, classes: ".changes" });
}

// The buttons above a large photo.

import { get, link } from "../api.js";
import { menu } from "../dialogs.js";
import { go } from "../state.js";
import { attempt } from "../toast.js";
import { button, iconButton } from "../widgets.js";

/**
 * Return the `tools` of a `lightbox`. A photo with its own `src` is not in the collection, and
 * stands for `ownFile`. On a site's page, the second argument also has that `site`.
 */
export function photoTools(collection, edit, ownFile = null) {
  const { name } = collection;

  function search(use, photo, crop) {
    const [parameters, picture] = photo.src
      ? [{}, { file: ownFile, use }]
      : [{ [use]: photo.id }, null];
    go(link(["photos", name], { ...parameters, crop: crop?.join() }), { picture });
  }
  const makeCover = (photo, site) =>
    attempt(async () =>
      edit.setCover(
        site ?? (await get(["photos", name, "sites", photo.site, "summary"])),
        photo.id,
      ),
    );
  const edits = (photo, site) => [
    photo.placed && ["star", "Make it the site's cover", () => makeCover(photo, site)],
    photo.placed && ["pin", "Pin it on the map", () => edit.pinPhoto(photo)],
    ["plus", photo.site ? "Move to another site" : "Add to a site", () => edit.attach([photo.id])],
    ["tag", "Tags and note", () => edit.describe(photo.id)],
    photo.excluded
      ? ["undo", "Stop excluding it", () => edit.include([photo.id])]
      : ["ban", "Exclude from sites", () => edit.exclude([photo.id])],
  ];

  return (photo, { askForBox, site = null }) => [
    photo.placed &&
      button("spot", "Shows this", () =>
        askForBox("Draw a box round a detail", "Find photos", (box) =>
          search("showing", photo, box),
        ),
      ),
    button("search", "Similar", () => search("like", photo)),
    photo.site &&
      !site &&
      button("pin", "Its site", () => go(link(["sites", name, photo.site], { at: photo.id }))),
    edit && !photo.src && menu(iconButton("more", "Edit"), edits(photo, site)),
  ];
}

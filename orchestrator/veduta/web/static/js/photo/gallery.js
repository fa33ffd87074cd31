// A list of photos as a grid. A photo opens large, and an editor can select several.

import { get, photoAddress, post } from "../api.js";
import { placeBox } from "../box.js";
import { menu } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { fileName, number, sentence } from "../format.js";
import { pagedList, windowedGrid } from "../grid.js";
import { icon } from "../icons.js";
import { amend, keep, readAddress } from "../state.js";
import { toast } from "../toast.js";
import { button, iconButton, picture, prose } from "../widgets.js";
import { lightbox, listOf } from "./lightbox.js";
import { photoTools } from "./tools.js";

/** A ranking holds every photo, but those further down have nothing to do with the query. */
const MAX_RANKED = 200;
const MAX_SELECTED = 1000;

const named = (photo) => ({ ...photo, name: fileName(photo.path) });

/** Return a `pagedList` of the photos for `query`, and perhaps for a `{ file, use }` of the user's. */
export function photoList(collection, query, upload, signal) {
  const at = ["photos", collection.name];
  const isRanked = query.text || query.like || upload?.use === "like";
  return pagedList(async (offset, limit) => {
    const fields = Object.entries({ ...query, offset, limit });
    const { total, results, warnings } = upload
      ? await (
          await post([...at, "search"], [...fields, [`${upload.use}_image`, upload.file]], signal)
        ).json()
      : await get([...at, "photos"], { ...query, offset, limit }, signal);
    return {
      total: isRanked ? Math.min(total, MAX_RANKED) : total,
      items: results.map(named),
      warnings,
    };
  });
}

/** All of a photo at its own proportions, with its `box` if it has one. */
export function wholePhoto(src, { width, height, box }) {
  const frame = h(".whole-photo", picture(src), placeBox(h(".spot"), box));
  frame.style.setProperty("--ratio", `${width / height}`);
  return frame;
}

const LOOKS = {
  tiles: { classes: ".photo-tiles", face: (src) => picture(src) },
  whole: { classes: ".photo-wholes", face: wholePhoto },
  reasons: {
    classes: ".medium",
    face: (src, photo) => [
      h(".card-picture", picture(src)),
      h(".card-text", h("strong", photo.name), h("p", prose(sentence(photo.reason ?? "")))),
    ],
  },
};

/**
 * `look` is a key of `LOOKS`. `kept` is the page's, and holds the selection and the place of the
 * large photo. Return the `grid`, the selection's `bar`, and the page's `onstep`.
 */
export function gallery(list, { collection, edit, kept, look, groups = null, signal }) {
  const photo = (id, side) => photoAddress(collection.name, id, side);
  const selected = new Set(kept.selected);
  const bar = h(".selection-bar", { role: "toolbar", "aria-label": "Selected photos" });
  const { classes, face } = LOOKS[look];
  let anchor = kept.anchor ?? null;

  function card(item, index) {
    const onclick = (event) => (selected.size ? toggle(index, event) : open(list, index));
    const attributes = { type: "button", title: item.name, onclick };
    const element = h(
      look === "reasons" ? ".photo.card.photo-card" : ".photo",
      { "data-id": item.id },
      h("button.photo-face", attributes, face(photo(item.id), item)),
      edit &&
        h(
          "button.photo-check",
          {
            type: "button",
            "aria-label": `Select ${item.name}`,
            onclick: (event) => toggle(index, event),
          },
          icon("check"),
        ),
    );
    return mark(element);
  }
  function mark(element) {
    element
      .querySelector(".photo-check")
      ?.setAttribute("aria-pressed", selected.has(element.dataset.id));
    return element;
  }

  /** With Shift, also select the loaded photos back to the last one clicked. */
  function toggle(index, { shiftKey }) {
    const { id } = list.at(index);
    if (!selected.delete(id)) {
      const [from, to] =
        shiftKey && anchor !== null ? [anchor, index].sort((a, b) => a - b) : [index, index];
      for (let i = from; i <= to && selected.size < MAX_SELECTED; i++)
        list.at(i) && selected.add(list.at(i).id);
      if (selected.size === MAX_SELECTED)
        toast(`At most ${number(MAX_SELECTED)} photos can be selected.`);
    }
    anchor = index;
    kept.anchor = index;
    keep("anchor", index);
    showSelection();
  }
  function clear() {
    selected.clear();
    showSelection();
  }
  function showSelection() {
    const ids = [...selected];
    const then =
      (act, ...more) =>
      () => {
        act(ids, ...more);
        clear();
      };
    kept.selected = ids;
    keep("selected", ids);
    grid.classList.toggle("is-selecting", ids.length > 0);
    grid.querySelectorAll(".photo").forEach(mark);
    bar.hidden = !ids.length;
    if (!ids.length || !edit) return;
    fill(
      bar,
      iconButton("close", "Select none", clear),
      h("strong", `${number(ids.length)} selected`),
      button("ban", "Exclude", then(edit.exclude)),
      menu(button("more", "More"), [
        ["plus", "Add to a site", then(edit.attach)],
        ["split", "Split off from their site", then(edit.split)],
        ids.length === 2 && ["ban", "Not the same place", then(edit.exclude, true)],
        ids.length === 2 && ["ruler", "Give their distance", then(edit.setDistance)],
      ]),
    );
  }

  function open(from, index) {
    const onshow = (shown) => {
      if (from !== list) return;
      kept.index = shown;
      keep("index", shown);
      grid.reveal(shown, { ifHidden: true });
    };
    return lightbox(from, index, { photo, signal, tools: photoTools(collection, edit), onshow });
  }

  /** A link names a photo but not its place in the list, so that photo may be shown by itself. */
  async function onstep({ photo: id = "" }) {
    if (!id) return;
    try {
      const near = list.first.items.findIndex((item) => item.id === id);
      const index = near < 0 ? kept.index : near;
      if (index < list.total && (await list.fetch(index))?.id === id)
        return await open(list, index);
      await open(
        listOf([named(await get(["photos", collection.name, "photos", id], {}, signal))]),
        0,
      );
    } catch (error) {
      if (signal.aborted) return;
      amend({ photo: null });
      toast(error.isRefusal ? "The photo in this link is not in this collection." : error.message);
    }
  }

  const grid = windowedGrid(list, card, { signal, classes, groups });
  showSelection();
  onstep(readAddress().parameters);
  return { grid, bar, onstep };
}

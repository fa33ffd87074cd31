// The filters of a photo list, and the chips that say what it is narrowed to.

import { displayUrl, get, photoAddress } from "../api.js";
import { fill, h } from "../dom.js";
import { number } from "../format.js";
import { button, iconButton, region } from "../widgets.js";
import { wholePhoto } from "./gallery.js";

export const FILTERS = ["site", "placed", "since", "until", "camera", "tag"];
const MAX_SITES = 500;
const PLACED = { true: "With a pose", false: "Unplaced" };
const BEST_COUNTS = [6, 12, 24, 48, 100];

/** Return a button and the row that it opens. `onchange(changes)` gets what the user has set. */
export function photoFilters(collection, query, onchange, signal) {
  const at = ["photos", collection.name];
  const row = region(signal, "The filters did not load", h("div"));
  const field = (label, name, control) => {
    control.addEventListener("change", () => onchange({ [name]: control.value }));
    return h("label", h("span", label), control);
  };
  const choice = (label, name, options) =>
    options.length > 0 &&
    field(
      label,
      name,
      h(
        "select.field",
        { "aria-label": label },
        [["", "Any"], ...options].map(([value, text]) =>
          h("option", { value, selected: value === query[name] }, text),
        ),
      ),
    );
  const day = (label, name) =>
    field(label, name, h("input.field", { type: "date", value: query[name] }));
  const counts = (all) => all.map(({ name, photos }) => [name, `${name} (${number(photos)})`]);

  async function fields(signal) {
    const [sites, { cameras, tags }] = await Promise.all([
      get([...at, "sites"], { limit: MAX_SITES }, signal),
      get([...at, "timeline"], {}, signal),
    ]);
    return h(
      ".filters",
      choice(
        "Site",
        "site",
        sites.items.map((site) => [site.id, site.title]),
      ),
      choice("Pose", "placed", Object.entries(PLACED)),
      day("From", "since"),
      day("To", "until"),
      choice("Camera", "camera", counts(cameras)),
      choice("Tag", "tag", counts(tags)),
    );
  }
  const toggle = button("sliders", "Filters", () => setOpen(row.element.hidden));
  function setOpen(isOpen) {
    row.element.hidden = !isOpen;
    toggle.ariaExpanded = `${isOpen}`;
    if (isOpen) row.show(fields);
  }
  setOpen(false);
  return { toggle, element: row.element, update: () => row.element.hidden || row.show(fields) };
}

/** One chip for each part of the query but its words. `upload` is a `{ file, use }` of the user's. */
export async function queryChips(collection, query, upload, onchange, signal) {
  const at = ["photos", collection.name];
  const chip = (name, content, cleared) =>
    h(
      "span.query-chip",
      content,
      iconButton("close", `Remove: ${name}`, () => onchange(cleared)),
    );
  const plain = (text, name) => query[name] && chip(text, text, { [name]: "" });

  async function pictureChip() {
    const id = query.like || query.showing;
    if (!id && !upload) return null;
    const src = upload ? await displayUrl(upload.file) : photoAddress(collection.name, id, 160);
    const [box, thumbnail] = [query.crop?.split(",").map(Number), h("span.chip-picture")];
    const onload = ({ target: { width, height } }) =>
      fill(thumbnail, wholePhoto(src, { width, height, box }));
    h("img", { src, onload });
    const text = query.showing || upload?.use === "showing" ? "Shows this" : "Similar to this";
    return chip(text, [thumbnail, text], { like: "", showing: "", crop: "", upload: null });
  }
  const bestChip = () => {
    const sizes = [...new Set([...BEST_COUNTS, Number(query.best)])].sort((a, b) => a - b);
    const options = sizes.map((n) => h("option", { selected: `${n}` === query.best }, `${n}`));
    const listener = {
      "aria-label": "How many",
      onchange: ({ target }) => onchange({ best: target.value }),
    };
    return chip("Best", ["Best", h("select", listener, options)], { best: "" });
  };
  const site =
    query.site &&
    (await get([...at, "sites", query.site, "summary"], {}, signal).catch(() => ({
      title: "Unknown site",
    })));
  return [
    await pictureChip().catch(() => chip("Picture", upload.file.name, { upload: null })),
    query.best && bestChip(),
    site && chip(site.title, site.title, { site: "", best: "" }),
    plain(PLACED[query.placed] ?? query.placed, "placed"),
    plain(`From ${query.since}`, "since"),
    plain(`To ${query.until}`, "until"),
    plain(query.camera, "camera"),
    plain(`Tag: ${query.tag}`, "tag"),
  ];
}

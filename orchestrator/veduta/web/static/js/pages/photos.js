// Every photo of a collection: as a timeline, or ranked by words, a picture, a spot or quality.

import { checkSize, get } from "../api.js";
import { collectionMenu, noCollection, pickCollection } from "../collections.js";
import { fill, h } from "../dom.js";
import { counted, sentence } from "../format.js";
import { icon } from "../icons.js";
import { editor } from "../photo/editor.js";
import { FILTERS, photoFilters, queryChips } from "../photo/filters.js";
import { gallery, photoList } from "../photo/gallery.js";
import { monthsOf, timeRail } from "../photo/timeline.js";
import { textField } from "../search/bar.js";
import { FILE_FAULTS } from "../search/query.js";
import { keep, remember } from "../state.js";
import { attempt, toast } from "../toast.js";
import { button, chooseFiles, emptyState, prose, region } from "../widgets.js";

const RANKINGS = ["text", "like", "showing", "crop", "best"];

export async function photosPage({ info, collection: name, parameters, kept, signal }) {
  const collection = pickCollection(info, "photos", name);
  if (!collection) return noCollection("photos");
  const query = Object.fromEntries([...RANKINGS, ...FILTERS].map((key) => [key, parameters[key]]));
  const edit = editor(info, collection, signal);
  const [status, chips] = [h("p.muted", { role: "status" }), h(".query-chips")];
  const results = region(signal, "The photos did not load");
  let [upload, shown] = [kept.picture, null];

  /** "Shows this" and "Best" each choose their own order, so words or a new picture end them. */
  function change({ upload: given = upload, ...changes }) {
    const isNewRanking = changes.text || (given && given !== upload);
    if (isNewRanking && (query.showing || upload?.use === "showing")) query.crop = "";
    if (isNewRanking) Object.assign(query, { showing: "", best: "" });
    upload = isNewRanking && given?.use === "showing" ? null : given;
    Object.assign(query, changes);
    keep("picture", upload);
    remember(["photos", collection.name], query);
    scrollTo(0, 0);
    return results.show(load);
  }
  const take = ([file]) =>
    attempt(() => {
      checkSize([file], info);
      change({ upload: { file, use: "like" }, like: "", crop: "" });
    });

  /** A file that the service refuses must not spoil the next search. */
  function dropRefused(error) {
    if (upload && FILE_FAULTS.includes(error.code)) {
      toast(error.message, null, 10);
      change({ upload: null, crop: "" });
    }
    return Promise.reject(error);
  }

  async function load(signal) {
    const isTimeline = !upload && !RANKINGS.some((key) => query[key]);
    const removing = (changes) => change(changes).then(filters.update);
    queryChips(collection, query, upload, removing, signal).then(
      (all) => signal.aborted || fill(chips, all),
    );
    filters.toggle.classList.toggle(
      "is-active",
      FILTERS.some((key) => query[key]),
    );
    fill(status, "Looking…");
    const [list, timeline] = await Promise.all([
      photoList(collection, query, upload, signal).catch(dropRefused),
      isTimeline && get(["photos", collection.name, "timeline"], query, signal),
    ]).finally(() => signal.aborted || fill(status, "\u00a0"));
    fill(status, summaryOf(list.total, query, upload));
    const { warnings } = list.first;
    if (!list.total) return nothingFound(warnings, upload || Object.values(query).some(Boolean));
    // A snapshot may have come between the two replies. The next poll draws the page again.
    const groups =
      timeline?.total === list.total && timeline.days.length ? monthsOf(timeline) : null;
    const look = query.best || query.showing || upload?.use === "showing" ? "whole" : "tiles";
    shown = gallery(list, { collection, edit, kept, look, groups, signal });
    return [
      warnings.map((text) => h("p.site-notice", icon("warning"), h("span", prose(sentence(text))))),
      shown.grid,
      groups && timeRail(groups, list.total, shown.grid, signal),
      shown.bar,
    ];
  }

  const label = "Search photos";
  const field = textField(
    { value: query.text, placeholder: "Subject or name", "aria-label": label },
    (text) => change({ text }),
  );
  const filters = photoFilters(collection, query, change, signal);
  const choose = () => chooseFiles({ accept: "image/*,.heic,.heif" }, take);
  remember(["photos", collection.name], { ...query, photo: parameters.photo });
  await results.show(load);
  const tools = h(
    ".head-tools",
    field.element,
    button("picture", "Picture", choose),
    collectionMenu(info, collection, "photos"),
    filters.toggle,
  );
  const head = h(".page-head", h("div", h("h1", "Photos"), status), tools);
  return {
    title: "Photos",
    content: h(".page.photos", head, filters.element, chips, results.element),
    drop: { hint: "Drop a picture to find similar photos", take },
    onstep: (parameters) => shown?.onstep(parameters),
  };
}

function summaryOf(total, query, upload) {
  const photos = counted(total, "photo");
  if (query.showing || upload?.use === "showing") return `${photos}, the clearest view first`;
  if (query.best) return `${photos} that are sharp and cover the site`;
  return query.text || query.like || upload ? `${photos}, the best match first` : photos;
}

function nothingFound(warnings, isNarrowed) {
  if (!isNarrowed)
    return emptyState(
      "picture",
      "No photos here",
      "None of this collection's files could be read.",
      h("a.button", { href: "#/library" }, "See why"),
    );
  const reasons = warnings.map((text) => `${sentence(text)}.`).join(" ");
  return emptyState("search", "No photo matches", reasons || "Try other words, or fewer filters.");
}

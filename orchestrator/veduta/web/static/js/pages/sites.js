// A photo collection's sites: as cards and on a map, with what is in none and what was corrected.

import { get, link, notFound, photoAddress } from "../api.js";
import { collectionMenu, noCollection, pickCollection } from "../collections.js";
import { formDialog } from "../dialogs.js";
import { h } from "../dom.js";
import { coordinates, counted, fileName, number, sentence } from "../format.js";
import { pagedList, windowedGrid } from "../grid.js";
import { worldMap } from "../map/world.js";
import { editor } from "../photo/editor.js";
import { gallery, photoList } from "../photo/gallery.js";
import { textField } from "../search/bar.js";
import { changeList } from "../site/changes.js";
import { locator } from "../site/locate.js";
import { amend, go, remember } from "../state.js";
import { badge, emptyState, picture, region, segmented } from "../widgets.js";

const MAX_PAGE_SIZE = 500;
const NO_SITES = "A site takes three or more photos of one place, from different spots.";

export async function sitesPage({ info, collection: name, parameters, kept, signal }) {
  const collection = pickCollection(info, "photos", name);
  if (!collection) return noCollection("photos");
  const at = ["photos", collection.name];
  const counts = await get([...at, "overview"], {}, signal);
  const edit = editor(info, collection, signal);
  const photo = (id, side) => photoAddress(collection.name, id, side);
  const siteLink = (id, more) => link(["sites", collection.name, id], more);
  const listed = (route, given, signal) =>
    pagedList((offset, limit) => get([...at, route], { ...given, offset, limit }, signal));
  const state = { tab: parameters.tab ?? "sites", text: parameters.text };
  let unplaced = null;

  function siteCard(site) {
    const facts = [counted(site.photos, "photo"), site.position && coordinates(site.position, 3)];
    return h(
      "a.card.site-card",
      { href: siteLink(site.id), title: site.title },
      h(
        ".card-picture.mosaic",
        site.covers.map((id) => picture(photo(id))),
      ),
      h(
        ".card-text",
        h("strong", site.title),
        h("span", facts.filter(Boolean).join(" · ")),
        site.doubtful
          ? badge("Doubtful poses", "warn")
          : site.wrong_geotags && badge(counted(site.wrong_geotags, "wrong geotag"), "warn"),
      ),
    );
  }
  const geotagCard = ({ id, path, reason, site }) =>
    h(
      "a.card.photo-card",
      { href: siteLink(site, { view: "map", at: id }), title: path },
      h(".card-picture", picture(photo(id))),
      h(".card-text", h("strong", fileName(path)), h("p", sentence(reason))),
    );
  const noMatch = (noun) => emptyState("search", `No ${noun} matches`, "Try other words.");

  const views = {
    async sites(signal) {
      const list = await listed("sites", { text: state.text }, signal);
      if (list.total) return windowedGrid(list, siteCard, { signal, classes: ".wide" });
      const all = h("a.button", { href: link(["photos", collection.name]) }, "See the photos");
      return state.text ? noMatch("site") : emptyState("pin", "No sites yet", NO_SITES, all);
    },
    async map(signal) {
      const all = [];
      for (let total = 1, offset = 0; offset < total; offset += MAX_PAGE_SIZE) {
        const page = await get(
          [...at, "sites"],
          { text: state.text, offset, limit: MAX_PAGE_SIZE },
          signal,
        );
        total = page.total;
        all.push(...page.items);
      }
      const sites = all.filter((site) => site.position);
      if (!sites.length && state.text) return noMatch("site on the map");
      if (!sites.length)
        return emptyState(
          "pin",
          "No site is on the map",
          "A site gets there by its photos' geotags, or when you pin it from its menu.",
        );
      const elsewhere = all.length - sites.length;
      const map = worldMap(sites, {
        photo,
        tiles: info.tiles,
        credit: info.tiles_credit,
        start: parameters.view,
        onview: (view) => amend({ view }),
        onopen: (site) => go(siteLink(site.id)),
        oncrowd: (some) =>
          formDialog({ title: "Sites at this spot", body: h(".grid", some.map(siteCard)), signal }),
        signal,
      });
      const notes = [
        elsewhere && `${counted(elsewhere, "site")} without a position.`,
        !info.tiles &&
          "Streets and coasts need a tile server, and this service was started without one.",
      ];
      return [map, h("p.muted.map-note", notes.filter(Boolean).join(" "))];
    },
    async unplaced(signal) {
      const list = await photoList(collection, { placed: "false", text: state.text }, null, signal);
      if (!list.total)
        return state.text
          ? noMatch("photo")
          : emptyState("check", "No photo is unplaced", "Each has a pose in a site.");
      unplaced = gallery(list, { collection, edit, kept, look: "reasons", signal });
      return [unplaced.grid, unplaced.bar];
    },
    async geotags(signal) {
      const list = await listed("wrong-geotags", {}, signal);
      if (!list.total)
        return emptyState(
          "check",
          "No wrong geotags",
          "No site contradicts any of its photos' geotags.",
        );
      return windowedGrid(list, geotagCard, { signal, classes: ".medium" });
    },
    async changes(signal) {
      const changes = await get([...at, "corrections"], {}, signal);
      if (changes.corrections.length || changes.exclusions.length)
        return changeList(collection, changes, edit, signal);
      return emptyState(
        "check",
        "No corrections",
        "Merges, splits, pins and exclusions are listed here.",
      );
    },
  };
  if (!Object.hasOwn(views, state.tab)) throw notFound("Sites has no such tab.");
  const counting = (tab, label, count) =>
    (count || tab === state.tab) && [tab, `${label} ${number(count)}`];
  const labels = [
    ["sites", "Sites"],
    counts.sites && ["map", "Map"],
    counting("unplaced", "Unplaced", counts.unplaced),
    counting("geotags", "Wrong geotags", counts.wrong_geotags),
    counting("changes", "Corrections", counts.corrections),
  ];

  const body = region(signal, "This list did not load");
  const field = textField({ value: state.text, "aria-label": "Search" }, (text) =>
    change({ text }),
  );
  function show(more) {
    remember(["sites", collection.name], {
      ...state,
      tab: state.tab !== "sites" && state.tab,
      ...more,
    });
    field.element.hidden = !["sites", "map", "unplaced"].includes(state.tab);
    field.element.querySelector("input").placeholder =
      state.tab === "unplaced" ? "Find a photo" : "Find a site";
    return body.show(views[state.tab]);
  }
  function change(changes) {
    Object.assign(state, changes);
    parameters.view = undefined;
    show();
  }
  function chooseTab(tab) {
    field.clear();
    change({ tab, text: "" });
  }
  await show({ photo: parameters.photo });

  const locate = locator(info, collection, signal);
  const status = h(
    "p.muted",
    `${counted(counts.sites, "site")} from ${counted(counts.photos, "photo")}`,
  );
  const tools = h(
    ".head-tools",
    field.element,
    collectionMenu(info, collection, "sites"),
    locate.button(".primary"),
  );
  const tabs = segmented("Show", Object.fromEntries(labels.filter(Boolean)), state.tab, chooseTab);
  const head = h(".page-head", h("div", h("h1", "Sites"), status), tools);
  return {
    title: "Sites",
    content: h(".page.sites", head, h(".tab-row", tabs), body.element),
    drop: locate.drop,
    onstep: (parameters) => state.tab === "unplaced" && unplaced?.onstep(parameters),
  };
}

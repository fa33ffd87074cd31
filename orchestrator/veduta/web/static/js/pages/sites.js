// A photo collection: its sites, where they are, and the photos that are in none.

import { get, link, photoAddress } from "../api.js";
import { collectionMenu, noCollection, pickCollection } from "../collections.js";
import { fill, h } from "../dom.js";
import { coordinates, counted, fileName, number, sentence, siteTitle } from "../format.js";
import { locator } from "../site/locate.js";
import { worldMap } from "../site/world.js";
import { remember } from "../state.js";
import { badge, emptyState, infiniteList, picture, prose, segmented } from "../widgets.js";

const MAX_PAGE_SIZE = 500;

export async function sitesPage({ info, collection: name, parameters, signal }) {
  const collection = pickCollection(info, "photos", name);
  if (!collection) return noCollection("photos");
  const loader = (list, limit) => (offset) =>
    get(["photos", collection.name, list], { offset, limit }, signal);
  const [sites, unplaced, wrong] = await Promise.all([
    loader("sites", MAX_PAGE_SIZE)(0),
    loader("unplaced")(0),
    loader("wrong-geotags")(0),
  ]);
  const photo = (id, side) => photoAddress(collection.name, id, side);
  const siteLink = (id, more) => link(["sites", collection.name, id], more);

  const siteCard = (site) =>
    h(
      "a.card.site-card",
      { href: siteLink(site.id) },
      h(
        ".card-picture.mosaic",
        site.covers.map((id) => picture(photo(id))),
      ),
      h(
        ".card-text",
        h("strong", siteTitle(site)),
        h(
          "span",
          [counted(site.photos, "photo"), site.position && coordinates(site.position, 3)]
            .filter(Boolean)
            .join(" · "),
        ),
        site.wrong_geotags && badge(counted(site.wrong_geotags, "wrong geotag"), "warn"),
        site.doubtful && badge("Doubtful poses", "warn"),
      ),
    );
  const photoCard = ({ id, path, reason, site, nearest }) =>
    h(
      "a.card.photo-card",
      {
        href: site ? siteLink(site, nearest ? {} : { view: "map", photo: id }) : photo(id, 1600),
        title: path,
      },
      h(".card-picture", picture(photo(id))),
      h(".card-text", h("strong", fileName(path)), h("p", prose(sentence(reason)))),
    );
  const grid = (list, first, render, classes) =>
    infiniteList(h(`.grid${classes}`), loader(list), render, signal, first);

  async function map() {
    const all = [...sites.items];
    for (let page = sites; page.items.length && all.length < page.total; all.push(...page.items)) {
      page = await loader("sites", MAX_PAGE_SIZE)(all.length);
    }
    const onopen = (site) => (location.hash = siteLink(site.id));
    return worldMap(
      all.filter((site) => site.position),
      { photo, onopen, tiles: info.tiles, credit: info.tiles_credit, signal },
    );
  }
  const none = "A site takes three or more photos of one place, from different spots.";
  const tabs = {
    sites: [
      "Sites",
      () =>
        sites.total
          ? grid("sites", sites, siteCard, ".wide")
          : emptyState("pin", "No sites yet", none),
    ],
    map: sites.items.some((site) => site.position) && ["Map", map],
    unplaced: unplaced.total && [
      `Unplaced ${number(unplaced.total)}`,
      () => grid("unplaced", unplaced, photoCard, ".medium"),
    ],
    geotags: wrong.total && [
      `Wrong geotags ${number(wrong.total)}`,
      () => grid("wrong-geotags", wrong, photoCard, ".medium"),
    ],
  };
  const labels = Object.fromEntries(
    Object.entries(tabs)
      .filter(([, tab]) => tab)
      .map(([key, [label]]) => [key, label]),
  );
  const body = h("div");
  async function show(tab) {
    remember(["sites", collection.name], { tab: tab !== "sites" && tab });
    fill(body, await tabs[tab][1]());
  }
  const first = Object.hasOwn(labels, parameters.tab) ? parameters.tab : "sites";
  await show(first);

  const locate = locator(info, collection.name, signal);
  const status = h(
    "p.muted",
    `${counted(sites.total, "site")} from ${counted(collection.items, "photo")}`,
  );
  const tools = h(
    ".head-tools",
    collectionMenu(info, collection, "sites"),
    locate.button(".primary"),
  );
  const tabRow =
    Object.keys(labels).length > 1 && h(".tab-row", segmented("Show", labels, first, show));
  const content = h(
    ".page",
    h(".page-head", h("div", h("h1", "Sites"), status), tools),
    tabRow,
    body,
  );
  return { title: "Sites", content, drop: locate.drop };
}

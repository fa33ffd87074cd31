// Finding a model from pictures, a sketch, words or a mesh.

import { checkSize, get, link, photoAddress, post, request } from "../api.js";
import { collectionMenu, noCollection, pickCollection } from "../collections.js";
import { fill, h } from "../dom.js";
import { counted, duration } from "../format.js";
import { modelCard, skeletons } from "../model/cards.js";
import { searchBar } from "../search/bar.js";
import { filters } from "../search/filters.js";
import { queryParts } from "../search/parts.js";
import { addFiles, clearQuery, query, uploads } from "../search/query.js";
import { remember } from "../state.js";
import { button, emptyState, errorState } from "../widgets.js";

const FIRST_HITS = 20;
const MAX_HITS = 320;

export async function searchPage({ info, collection: name, parameters, signal }) {
  const collection = pickCollection(info, "meshes", name);
  if (!collection) return noCollection("meshes");
  const values = Object.fromEntries(
    ["text", "under", "size", "tag", "method"].map((key) => [key, parameters[key]]),
  );
  const asked = () => link(["search", collection.name, collection.snapshot], values);
  let running = new AbortController();
  signal.addEventListener("abort", () => running.abort());

  const bar = searchBar({
    info,
    collection,
    text: values.text,
    ontext(text) {
      values.text = text;
      search();
    },
    onfiles: take,
    onsketch() {
      query.sketch ??= { strokes: [], file: null };
      showParts();
      if (!uploads().length) search();
    },
  });
  const [filterButton, filterRow] = filters(collection, values, () => search(), { methods: true });
  const status = h("p.muted", { role: "status" });
  const parts = h("aside.parts", { "aria-label": "Query" });
  const hits = h(".hits");
  const clear = button("close", "Clear", startAgain, ".quiet");
  const menu = collectionMenu(info, collection, "search", () => values);
  const content = h(
    ".page.search",
    h(
      ".hero",
      h("h1", "Find a 3D model"),
      h("p", "Drop or paste a photo, draw a sketch, or say what it is."),
    ),
    bar.element,
    h(
      ".search-body",
      parts,
      h("section.results", h(".toolbar", status, clear, menu, filterButton), filterRow, hits),
    ),
  );

  function take(files) {
    addFiles(files, info);
    search();
    showParts();
  }
  function startAgain() {
    clearQuery();
    bar.clear();
    values.text = "";
    showParts();
    search();
  }
  function showParts() {
    const onremoved = () => {
      showParts();
      search();
    };
    fill(parts, queryParts({ onedit: () => search(), onremoved }));
  }

  /** Show the outcome of `work(signal)`, unless a newer search overtakes it. */
  async function run(work, { isBlank = false, retry = null } = {}) {
    running.abort();
    running = new AbortController();
    const own = running;
    remember(["search", collection.name], values);
    content.classList.toggle("is-blank", isBlank && !query.sketch);
    clear.hidden = isBlank && !query.sketch;
    if (!hits.querySelector(".is-hits")) fill(hits, h(".grid", skeletons(10)));
    fill(status, isBlank ? "" : "Searching…");
    hits.ariaBusy = true;
    const outcome = await work(own.signal).catch((error) => {
      if (!own.signal.aborted) fill(status);
      return errorState("That search did not work", error, !error.code && retry);
    });
    if (own.signal.aborted) return;
    hits.ariaBusy = false;
    fill(hits, outcome);
  }

  function search(k = FIRST_HITS) {
    const fields = uploads();
    query.answer = null;
    if (!fields.length && !values.text)
      return run(sampleOfModels, { isBlank: true, retry: () => search() });
    return run(
      async (signal) => {
        checkSize(
          fields.map(([, value]) => value).filter((value) => value instanceof Blob),
          info,
        );
        const started = performance.now();
        const reply = await post(
          ["meshes", collection.name, "search"],
          [...fields, ...Object.entries(values), ["k", k]],
          signal,
        );
        return answered((await reply.json()).results, k, started);
      },
      { retry: () => search(k) },
    );
  }

  function answered(results, k, started) {
    query.answer = { asked: asked(), results, k, seconds: (performance.now() - started) / 1000 };
    return hitsOf(query.answer);
  }

  function hitsOf({ results, k, seconds }) {
    fill(
      status,
      `${counted(results.length, "hit")} in ${seconds < 1 ? `${Math.round(seconds * 1000)} ms` : duration(seconds)}`,
    );
    if (!results.length)
      return emptyState("search", "No model matches", "Try other words or filters.");
    const showsViewpoint = query.pictures.length || query.sketch?.file;
    const card = (hit, i) =>
      modelCard(collection, hit, {
        viewpoint: showsViewpoint ? hit.viewpoint : undefined,
        label: `${i + 1}`,
        lazy: i >= FIRST_HITS,
      });
    const hasMore = results.length === k && k < MAX_HITS;
    return [
      h(".grid.is-hits", results.map(card)),
      hasMore &&
        h(
          ".list-end",
          button("", "Show more", () => search(2 * k)),
        ),
    ];
  }

  async function sampleOfModels(signal) {
    const { under, size, tag } = values;
    const { total, models } = await get(
      ["meshes", collection.name, "models"],
      { limit: 18, under, size, tag },
      signal,
    );
    fill(status, `${counted(total, "model")} in ${collection.name}`);
    const all = h(
      "a.button",
      { href: link(["models", collection.name], { under, size, tag }) },
      "Browse all",
    );
    return [
      h(
        ".grid",
        models.map((model) => modelCard(collection, model)),
      ),
      total > models.length && h(".list-end", all),
    ];
  }

  /** The site's photos become the query's pictures, so they can be cropped or taken out. */
  async function searchWithSite(signal) {
    const { photos: from, site, layer, cluster } = parameters;
    const started = performance.now();
    const wanted = { meshes: collection.name, layer, cluster, k: FIRST_HITS };
    const { results, photos } = await get(
      ["photos", from, "sites", site, "models"],
      wanted,
      signal,
    );
    const fetchPhoto = async (id, i) =>
      new File(
        [await (await request(photoAddress(from, id), { signal })).blob()],
        `Photo ${i + 1}`,
      );
    addFiles(await Promise.all(photos.map(fetchPhoto)), info);
    showParts();
    return answered(results, FIRST_HITS, started);
  }

  if (parameters.site) {
    clearQuery();
    run(searchWithSite);
  } else if (query.answer?.asked === asked()) fill(hits, hitsOf(query.answer));
  else search();
  showParts();
  return { title: "Search", content, drop: { hint: "Drop pictures or a mesh to search", take } };
}

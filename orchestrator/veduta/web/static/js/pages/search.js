// Finding models that are like pictures, a sketch, words or a mesh; or the exact one.

import { post } from "../api.js";
import { collectionMenu, noCollection, pickCollection } from "../collections.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { noModels, skeletons } from "../model/cards.js";
import { searchBar } from "../search/bar.js";
import { filters } from "../search/filters.js";
import { FIRST_HITS, hitsOf, sampleOfModels, summaryOf } from "../search/hits.js";
import { queryParts } from "../search/parts.js";
import { addFiles, dropRefused, emptyQuery, markAccepted, uploads } from "../search/query.js";
import { comparing, verdictOf } from "../search/verdict.js";
import { keep, remember } from "../state.js";
import { button, iconButton, prose, region, segmented } from "../widgets.js";

const MODES = { similar: "Similar", exact: "Exact model" };
const SLOW_SEARCH = "Searching… The first time takes longer.";
const SLOW_SEARCH_MS = 4000;

export async function searchPage({ info, collection: name, parameters, kept, signal }) {
  const collection = pickCollection(info, "meshes", name);
  if (!collection) return noCollection("meshes");
  if (!collection.items) return noModels(collection, collectionMenu(info, collection, "search"));
  const { text, under, size, tag, method, by_kit, mode } = parameters;
  const values = { text, under, size, tag, method, by_kit, mode };
  const query = structuredClone(kept.query) ?? emptyQuery();
  const canBeExact = () => Boolean(query.pictures.length || query.mesh);
  const isExact = () => values.mode === "exact" && canBeExact();
  /** An answer holds for one state of the collection. Only words and tags read annotations. */
  const version = () =>
    JSON.stringify(values.text || values.tag ? collection : collection.snapshot);

  const bar = searchBar({
    info,
    collection,
    text,
    ontext: (text) => change({ text, mode: "" }),
    onfiles: take,
    onsketch() {
      query.sketch ??= { strokes: [], file: null };
      change({ mode: "" });
    },
  });
  const narrowing = filters(collection, values, () => change(), { forSearch: true });
  const parts = queryParts(query, { isExact, onchange: () => change(), signal });
  const hits = region(signal, "That search did not work", h(".grid", skeletons(10)));
  const [status, modes, notices] = [h("p.muted", { role: "status" }), h(".modes"), h(".refusals")];
  const clear = button("close", "Clear", startAgain, ".quiet");
  const menu = collectionMenu(info, collection, "search", () => values, { query });
  const content = h(
    ".page.search",
    h(
      ".hero",
      h("h1", "Find a 3D model"),
      h("p", "Drop or paste a photo, draw a sketch, or say what it is."),
    ),
    bar.element,
    notices,
    h(
      ".search-body",
      parts.element,
      h(
        "section.results",
        h(".toolbar", modes, status, clear, menu, narrowing.toggle),
        narrowing.row,
        hits.element,
      ),
    ),
  );

  function notify(text) {
    const dismiss = iconButton("close", "Dismiss", () => notice.remove());
    const notice = h(".refusal", { role: "alert" }, icon("warning"), h("p", prose(text)), dismiss);
    notices.append(notice);
    notice.scrollIntoView({ block: "nearest" });
  }
  function take(files) {
    fill(notices);
    addFiles(query, files, info).forEach(notify);
    parts.show();
    search();
  }
  function startAgain() {
    Object.assign(query, emptyQuery());
    bar.clear();
    change({ text: "", mode: "" });
  }
  /** Search again after an edit. With `changes` to the values, the parts may look different too. */
  function change(changes) {
    if (signal.aborted) return;
    fill(notices);
    Object.assign(values, changes);
    if (changes) parts.show();
    search();
  }

  /** Bring the page's frame up to date with the query. Returns whether that is blank. */
  function arrange() {
    const isBlank = !uploads(query, isExact()).length && !values.text;
    content.classList.toggle("is-blank", isBlank && !query.sketch);
    content.classList.toggle("is-exact", isExact());
    clear.hidden = isBlank && !query.sketch;
    const chosen = canBeExact() ? (isExact() ? "exact" : "similar") : "";
    const choose = (key) => {
      modes.dataset.chosen = key;
      change({ mode: key === "exact" ? key : "" });
    };
    if (chosen !== modes.dataset.chosen)
      fill(modes, chosen && segmented("What to find", MODES, chosen, choose));
    modes.dataset.chosen = chosen;
    return isBlank;
  }

  function keepState(answer) {
    remember(["search", collection.name], values);
    keep("query", query);
    keep("answer", answer);
  }

  function search(k = FIRST_HITS, answer = null) {
    keepState(answer);
    const isBlank = arrange();
    if (!answer) parts.overlay(null);
    hits.show(async (own) => {
      fill(status, !isBlank && !isExact() && "Searching…");
      if (isExact() && !answer) fill(hits.element, comparing());
      const explain = () => own.aborted || isBlank || isExact() || fill(status, SLOW_SEARCH);
      const timer = setTimeout(explain, SLOW_SEARCH_MS);
      try {
        if (!isBlank) return shown(await ask(k, own));
        const sample = await sampleOfModels(collection, values, own);
        fill(status, sample.summary);
        return sample.content;
      } catch (error) {
        if (own.aborted) return;
        fill(status);
        const reason = dropRefused(query, isExact(), error);
        if (!reason) throw error;
        notify(reason);
        parts.show();
        search();
      } finally {
        clearTimeout(timer);
      }
    });
  }

  async function ask(k, own) {
    const { mode, text, method, by_kit, ...narrowed } = values;
    const fields = isExact() ? narrowed : { ...narrowed, text, method, by_kit, k };
    const started = performance.now();
    const reply = await post(
      ["meshes", collection.name, isExact() ? "identify" : "search"],
      [...uploads(query, isExact()), ...Object.entries(fields)],
      own,
    );
    return answered(await reply.json(), k, started);
  }

  function answered(reply, k, started) {
    const answer = { ...reply, k, seconds: (performance.now() - started) / 1000 };
    markAccepted(query, isExact());
    keepState({ ...answer, asked: question(), version: version() });
    return answer;
  }
  const question = () =>
    JSON.stringify([collection.name, ...Object.values(values).map((v) => v || "")]);

  function shown(answer) {
    const isFiltered = Boolean(values.under || values.size || values.tag);
    const isPhoto = Boolean(query.pictures.length);
    fill(status, !isExact() && summaryOf(answer));
    if (isExact()) {
      const onsimilar = () => change({ mode: "" });
      const hasUnused = Boolean(values.text || query.sketch?.file || (isPhoto && query.mesh));
      const options = { overlay: parts.overlay, isFiltered, isPhoto, hasUnused, onsimilar };
      return verdictOf(collection, answer.results, options);
    }
    const isTurned = isPhoto || query.sketch?.file;
    return hitsOf(collection, answer, { isTurned, isFiltered, onmore: search });
  }

  const earlier = kept.answer?.asked === question() ? kept.answer : null;
  if (kept.files) keep("files", null);
  parts.show();
  if (kept.files) take(kept.files);
  else if (earlier) {
    arrange();
    fill(hits.element, shown(earlier));
    if (earlier.version !== version()) search(earlier.k, earlier);
  } else search();
  return { title: "Search", content, drop: { hint: "Drop pictures or a mesh to search", take } };
}

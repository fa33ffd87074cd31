// Browsing a mesh collection.

import { get } from "../api.js";
import { collectionMenu, noCollection, pickCollection } from "../collections.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { modelCard } from "../model/cards.js";
import { textField } from "../search/bar.js";
import { filters } from "../search/filters.js";
import { searchOnDrop } from "../search/query.js";
import { remember } from "../state.js";
import { emptyState, errorState, infiniteList } from "../widgets.js";

const PAGE = 60;
const MAX_PAGE_SIZE = 500;
/** How far the list had been read, so that going back lands where it was left. */
let last = { hash: "", read: 0 };

export async function modelsPage({ info, collection: name, parameters, signal }) {
  const collection = pickCollection(info, "meshes", name);
  if (!collection) return noCollection("meshes");
  const values = Object.fromEntries(
    ["text", "under", "size", "tag"].map((key) => [key, parameters[key]]),
  );
  const [status, list] = [h("p.muted", { role: "status" }), h("div")];
  let running = new AbortController();
  signal.addEventListener("abort", () => running.abort());

  async function show() {
    running.abort();
    running = new AbortController();
    const own = running;
    remember(["models", collection.name], values);
    async function load(offset, limit = PAGE) {
      const page = await get(
        ["meshes", collection.name, "models"],
        { ...values, offset, limit },
        own.signal,
      );
      last = { hash: location.hash, read: offset + page.models.length };
      return { total: page.total, items: page.models };
    }
    try {
      const first = await load(
        0,
        Math.min(Math.max(last.hash === location.hash ? last.read : 0, PAGE), MAX_PAGE_SIZE),
      );
      fill(status, counted(first.total, "model"));
      const cards = infiniteList(
        h(".grid"),
        load,
        (model) => modelCard(collection, model),
        own.signal,
        first,
      );
      fill(
        list,
        first.total
          ? cards
          : emptyState("cube", "No model matches", "Try fewer words, or other filters."),
      );
    } catch (error) {
      if (!own.signal.aborted) fill(list, errorState("That filter did not work", error));
    }
  }

  const field = textField(
    { value: values.text, placeholder: "Filter by name", "aria-label": "Filter by name" },
    (text) => {
      values.text = text;
      show();
    },
  );
  const [filterButton, filterRow] = filters(collection, values, show);
  await show();
  const tools = h(
    ".head-tools",
    field.element,
    collectionMenu(info, collection, "models"),
    filterButton,
  );
  const content = h(
    ".page",
    h(".page-head", h("div", h("h1", "Models"), status), tools),
    filterRow,
    list,
  );
  return { title: "Models", content, drop: searchOnDrop(info, collection) };
}

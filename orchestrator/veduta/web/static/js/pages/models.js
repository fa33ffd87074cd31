// Browsing a mesh collection.

import { get } from "../api.js";
import { collectionMenu, noCollection, pickCollection } from "../collections.js";
import { menu } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { counted, number } from "../format.js";
import { pagedList, windowedGrid } from "../grid.js";
import { icon } from "../icons.js";
import { tagAll, transferItems } from "../model/annotations.js";
import { modelCard, noModels } from "../model/cards.js";
import { modelsHead } from "../model/head.js";
import { textField } from "../search/bar.js";
import { filters } from "../search/filters.js";
import { searchOnDrop } from "../search/query.js";
import { remember } from "../state.js";
import { emptyState, iconButton, region } from "../widgets.js";

const SHORTCUTS = 12;
const SHORTCUTS_WAIT_MS = 400;

export async function modelsPage({ info, collection: name, parameters, signal }) {
  const collection = pickCollection(info, "meshes", name);
  if (!collection) return noCollection("meshes");
  const collections = collectionMenu(info, collection, "models");
  if (!collection.items) return noModels(collection, collections);
  const { text, under, size, tag } = parameters;
  const values = { text, under, size, tag };
  const at = ["meshes", collection.name];
  const status = h("p.muted", { role: "status" });
  const list = region(signal, "The models did not load");
  let total = 0;

  /** The tags, and the folders below the present one. The list works without them. */
  async function shortcuts(own) {
    const listed = (kind, text) =>
      get([...at, kind], { text, limit: SHORTCUTS }, own).catch(() => ({ items: [] }));
    const [tags, folders] = await Promise.all([
      listed("tags"),
      listed("folders", values.under && `${values.under}/`),
    ]);
    const chip = (filter, label) => (one) => {
      const isOn = values[filter] === one.name;
      const onclick = () => narrowing.set({ [filter]: isOn ? "" : one.name });
      const parts = [icon(filter === "tag" ? "tag" : "folder"), label(one.name)];
      const attributes = { type: "button", "aria-pressed": `${isOn}`, onclick };
      return h("button.chip", attributes, parts, h("small", number(one.models)));
    };
    const below = (name) => name.replace(`${values.under}/`, "");
    const chips = [
      ...tags.items.map(chip("tag", (name) => name)),
      ...folders.items.map(chip("under", below)),
    ];
    return chips.length && h(".chips", { role: "group", "aria-label": "Tags and folders" }, chips);
  }

  const show = () =>
    list.show(async (own) => {
      remember(["models", collection.name], values);
      const asked = { ...values };
      async function load(offset, limit) {
        const page = await get([...at, "models"], { ...asked, offset, limit }, own);
        return { total: page.total, items: page.models };
      }
      total = 0;
      const chips = h("div");
      // They come with the list if they can, so that it does not shift, but never hold it up long.
      const chipsOrTimeout = Promise.race([
        shortcuts(own).then((made) => fill(chips, made)),
        new Promise((resolve) => setTimeout(resolve, SHORTCUTS_WAIT_MS)),
      ]);
      const models = await pagedList(load).finally(() => own.aborted || fill(status));
      await chipsOrTimeout;
      own.throwIfAborted();
      total = models.total;
      fill(status, counted(total, "model"));
      const advice = asked.text ? "Try fewer words, or other filters." : "Try other filters.";
      const card = (model) => modelCard(collection, model, { lazy: false });
      return [
        chips,
        total
          ? windowedGrid(models, card, { signal: own })
          : emptyState("cube", "No model matches", advice),
      ];
    });

  const label = "Filter by name";
  const field = textField({ value: text, placeholder: label, "aria-label": label }, (text) => {
    values.text = text;
    show();
  });
  const narrowing = filters(collection, values, show);
  const actions = menu(iconButton("more", "More"), [
    info.may_edit && ["tag", "Tag all of these…", () => tagAll(collection, values, total, signal)],
    ...transferItems(info, signal),
  ]);
  await show();
  const content = h(
    ".page.models",
    modelsHead(collection, "models", status, [
      field.element,
      collections,
      narrowing.toggle,
      actions,
    ]),
    narrowing.row,
    list.element,
  );
  return { title: "Models", content, drop: searchOnDrop(collection) };
}

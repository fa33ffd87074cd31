// Choosing among the store's collections of one kind.

import { get, link, notFound } from "./api.js";
import { h } from "./dom.js";
import { go } from "./state.js";
import { emptyState } from "./widgets.js";

/** Return the one that is named, or else the last used, the default or the first. */
export function pickCollection(info, kind, name) {
  const all = info.collections.filter((collection) => collection.kind === kind);
  const called = (wanted) => all.find((collection) => collection.name === wanted);
  if (name && !called(name)) throw notFound(`There is no collection of ${kind} named ${name}.`);
  const chosen = called(name) ?? called(sessionStorage[kind]) ?? called(kind) ?? all[0];
  if (chosen) sessionStorage[kind] = chosen.name;
  return chosen;
}

/** A menu, if there is more than one. The other collection's page is handed `kept`. */
export function collectionMenu(info, chosen, section, parameters = () => ({}), kept = {}) {
  const all = info.collections.filter(({ kind }) => kind === chosen.kind);
  const onchange = ({ target }) => go(link([section, target.value], parameters()), kept);
  const options = all.map(({ name }) => h("option", { selected: name === chosen.name }, name));
  return all.length > 1 && h("select.field", { "aria-label": "Collection", onchange }, options);
}

const FIRST_STEPS = {
  meshes: ["cube", "No models yet", "Add a folder of meshes, upload some, or load the demo."],
  photos: ["pin", "No photos yet", "Add a folder of photos, upload some, or load the demo."],
};
const UNDER_WAY = [
  "pulse",
  "Your files are being read",
  "They will appear here. The Library shows the progress.",
];

/** The page for a kind of which nothing is published. Its first run may be under way. */
export async function noCollection(kind) {
  const { items: runs } = await get(["runs"]);
  const isComing = runs.some((run) => run.kind === kind && run.state === "running");
  const [name, title, step] = isComing ? UNDER_WAY : FIRST_STEPS[kind];
  const library = h("a.button.primary", { href: link(["library"], { kind }) }, "Go to the Library");
  return { title, content: emptyState(name, title, step, library) };
}

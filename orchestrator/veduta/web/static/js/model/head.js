// The head that the list of models and the review of duplicates share.

import { link } from "../api.js";
import { h } from "../dom.js";

const VIEWS = { models: "Models", duplicates: "Duplicates" };

export function modelsHead(collection, current, status, tools) {
  const tab = ([section, label]) =>
    section === current
      ? h("h1", label)
      : h("a", { href: link([section, collection.name]) }, label);
  return h(
    ".page-head",
    h("div", h(".title-tabs", Object.entries(VIEWS).map(tab)), status),
    h(".head-tools", tools),
  );
}

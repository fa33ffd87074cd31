// A search's hits, and the models that are shown before there is a query.

import { get, link } from "../api.js";
import { h } from "../dom.js";
import { counted, duration } from "../format.js";
import { modelCard } from "../model/cards.js";
import { button, emptyState } from "../widgets.js";

export const FIRST_HITS = 20;
const MAX_HITS = 320;
const SAMPLE = 18;

export const summaryOf = ({ results, seconds }) =>
  `${counted(results.length, "hit")} in ${seconds < 1 ? `${Math.round(seconds * 1000)} ms` : duration(seconds)}`;

/** During a first run, some models are published before their appearance is known. */
const coverageNote = (coverage) =>
  coverage < 1 &&
  h(
    "p.coverage",
    h("progress", { value: coverage, "aria-label": "Models compared by appearance" }),
    `${Math.floor(100 * coverage)}% of the models are compared by appearance so far. ` +
      "The rest match by name and outline until they are indexed too.",
  );

/** With `isTurned`, each model is shown from the viewpoint that matched. */
export function hitsOf(collection, { results, k, coverage }, { isTurned, isFiltered, onmore }) {
  const advice = `Try other ${isFiltered ? "filters" : "words"}.`;
  if (!results.length)
    return [coverageNote(coverage), emptyState("search", "No model matches", advice)];
  const card = (hit, i) =>
    modelCard(collection, hit, {
      viewpoint: isTurned ? hit.viewpoint : undefined,
      label: `${i + 1}`,
      lazy: i >= FIRST_HITS,
    });
  const more = button("", "Show more", () => onmore(2 * k));
  return [
    coverageNote(coverage),
    h(".grid.is-hits", results.map(card)),
    results.length === k && k < MAX_HITS && h(".list-end", more),
  ];
}

export async function sampleOfModels(collection, { under, size, tag }, signal) {
  const filters = { under, size, tag };
  const at = ["meshes", collection.name, "models"];
  const { total, models } = await get(at, { limit: SAMPLE, ...filters }, signal);
  const all = h("a.button", { href: link(["models", collection.name], filters) }, "Browse all");
  const cards = models.map((model) => modelCard(collection, model));
  return {
    summary: `${counted(total, "model")} in ${collection.name}`,
    content: [h(".grid", cards), total > models.length && h(".list-end", all)],
  };
}

// The sections below a model: its parts, its kit, its duplicates and similar models.

import { get, link } from "../api.js";
import { h } from "../dom.js";
import { fileName, number } from "../format.js";
import { region } from "../widgets.js";
import { differences, isInKit, modelCard, relationLabel, skeletons } from "./cards.js";

const SHOWN = 14;

export function relatedSections(collection, model, signal) {
  const at = ["meshes", collection.name, "models", model.id];
  const cards = (models, label) =>
    h(
      ".grid",
      models.map((other) => modelCard(collection, other, { label: label?.(other) })),
    );
  const section = (heading, ...body) => h("section.page-section", h("h2", heading), body);
  function loaded(failure, placeholder, work) {
    const part = region(signal, failure, placeholder);
    part.show(work);
    return part.element;
  }

  async function parts(own) {
    const { contains, used_in } = await get([...at, "containment"], {}, own);
    const times = (other) => (other.copies > 1 ? `× ${number(other.copies)}` : undefined);
    const listed = (heading, models) => models.length && section(heading, cards(models, times));
    return [listed("Contains", contains), listed("Is used in", used_in)];
  }

  async function kit(own) {
    const under = model.kit;
    const { total, models } = await get(at.slice(0, -1), { under, limit: SHOWN + 1 }, own);
    const others = models.filter(({ id, part_of }) => ![id, part_of].includes(model.id));
    const href = link(["models", collection.name], { under });
    const all = h("a.section-link", { href }, `See all ${number(total)}`);
    return (
      others.length && section([`Its kit: ${fileName(under)}`, all], cards(others.slice(0, SHOWN)))
    );
  }

  async function duplicates(own) {
    const { groups } = await get([...at, "duplicates"], {}, own);
    const { same, relatives } = groups[0] ?? { same: [], relatives: [] };
    const count = model.paths.length;
    const identical = count > 1 ? ` This one has ${number(count)} identical files.` : "";
    const copies = same.filter((copy) => copy.id !== model.id);
    return [
      copies.length
        ? cards(copies, relationLabel)
        : h("p.muted", `No other model has this shape and size.${identical}`),
      relatives.length && [h("h3", "Related, but not the same"), cards(relatives, differences)],
    ];
  }

  async function similar(own) {
    const { results } = await get([...at, "similar"], { k: SHOWN }, own);
    return results.length ? cards(results) : h("p.muted", "The collection has no other model.");
  }

  return [
    loaded("Its parts did not load", null, parts),
    isInKit(model) && loaded("Its kit did not load", null, kit),
    !model.part_of &&
      section("Duplicates", loaded(undefined, h("p.muted", "Comparing…"), duplicates)),
    section("Similar models", loaded(undefined, h(".grid", skeletons(6)), similar)),
  ];
}

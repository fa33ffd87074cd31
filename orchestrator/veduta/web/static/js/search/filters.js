// Narrowing by folder, size, tag and method.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { button } from "../widgets.js";

const SUGGESTED = 30;
const FILTERS = ["under", "size", "tag", "method", "by_kit"];
let lists = 0;

/** A field that suggests the collection's `folders` or `tags` as one types. Returns it and its list. */
export function suggestingField(collection, kind, attributes = {}) {
  const list = h("datalist", { id: `suggestions-${++lists}` });
  const fixed = { list: list.id, autocomplete: "off", spellcheck: "false" };
  const input = h("input.field", { ...fixed, ...attributes });
  async function suggest() {
    const text = input.value.trim();
    const asked = get(["meshes", collection.name, kind], { text, limit: SUGGESTED });
    const { items } = await asked.catch(() => ({ items: [] }));
    const option = ({ name, models }) => h("option", { value: name }, counted(models, "model"));
    if (text === input.value.trim()) fill(list, items.map(option));
  }
  for (const type of ["focus", "input"]) input.addEventListener(type, suggest);
  return [input, list];
}

/** A labelled control that edits `values[name]` in place. */
export function filterField(values, name, label, [control, ...rest], onchange) {
  const show = () => (control.value = control.defaultValue = values[name] ?? "");
  show();
  control.addEventListener("change", () => {
    values[name] = control.value.trim();
    show();
    onchange();
  });
  return { element: h("label", h("span", label), control, rest), show };
}

export const choice = (options) =>
  h(
    "select.field",
    Object.entries(options).map(([value, text]) => h("option", { value }, text)),
  );

/**
 * Edits `values` in place. Returns the `toggle` that opens the `row` of fields, and
 * `set(changes)`, which changes filters as if they had been typed.
 */
export function filters(collection, values, onchange, { forSearch = false } = {}) {
  const size = h("input.field", { placeholder: "40, 4cm, 40x20x10 or 30-50" });
  const methods = { "": "Appearance and outline", silhouette: "Outline alone" };
  const changed = () => {
    mark();
    onchange();
  };
  const field = (name, label, controls) => filterField(values, name, label, controls, changed);
  const fields = [
    field("under", "Folder", suggestingField(collection, "folders", { placeholder: "Any" })),
    field("size", "Size in mm", [size]),
    field("tag", "Tag", suggestingField(collection, "tags", { placeholder: "Any" })),
    forSearch && field("by_kit", "Show", [choice({ "": "Every model", true: "One of each kit" })]),
    forSearch &&
      collection.method === "appearance" &&
      field("method", "Match by", [choice(methods)]),
  ].filter(Boolean);
  const clear = () => set(Object.fromEntries(FILTERS.map((name) => [name, ""])));
  const reset = button("close", "Clear filters", clear, ".quiet");
  const row = h(
    ".filters",
    fields.map(({ element }) => element),
    reset,
  );
  const toggle = button("sliders", "Filters", () => open(row.hidden), ".filter-button");
  const isActive = () => FILTERS.some((name) => values[name]);
  function mark() {
    toggle.classList.toggle("is-active", isActive());
    reset.hidden = !isActive();
  }
  function open(isOpen) {
    row.hidden = !isOpen;
    toggle.ariaExpanded = isOpen;
  }
  function set(changes) {
    Object.assign(values, changes);
    for (const { show } of fields) show();
    if (isActive()) open(true);
    changed();
  }
  mark();
  open(isActive());
  return { toggle, row, set };
}

// Narrowing by folder, size, tag and method.

import { h } from "../dom.js";
import { button } from "../widgets.js";

/** Edits `values` in place. Returns the button that opens the row of fields, and the row. */
export function filters(collection, values, onchange, { methods = false } = {}) {
  const field = (name, label, control) => {
    control.value = values[name] ?? "";
    control.addEventListener("change", () => {
      values[name] = control.value.trim();
      mark();
      onchange();
    });
    return h("label", h("span", label), control);
  };
  const row = h(
    ".filters",
    field(
      "under",
      "Folder",
      h("input.field", { list: "sources", placeholder: "Any", spellcheck: "false" }),
    ),
    h(
      "datalist",
      { id: "sources" },
      collection.sources.slice(0, 50).map((value) => h("option", { value })),
    ),
    field("size", "Size in mm", h("input.field", { placeholder: "40, 4cm, 40x20x10 or 30-50" })),
    field("tag", "Tag", h("input.field", { placeholder: "Any", spellcheck: "false" })),
    methods &&
      collection.method === "appearance" &&
      field(
        "method",
        "Match by",
        h(
          "select.field",
          h("option", { value: "" }, "Appearance and outline"),
          h("option", { value: "silhouette" }, "Outline alone"),
        ),
      ),
  );
  const toggle = button("sliders", "Filters", () => open(row.hidden), ".filter-button");
  const isActive = () => Boolean(values.under || values.size || values.tag || values.method);
  const mark = () => toggle.classList.toggle("is-active", isActive());
  function open(isOpen) {
    row.hidden = !isOpen;
    toggle.ariaExpanded = isOpen;
  }
  mark();
  open(isActive());
  return [toggle, row];
}

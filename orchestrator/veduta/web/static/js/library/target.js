// The fields that say where new files go: their kind, the collection and, for a new one, its method.

import { fill, h } from "../dom.js";
import { segmented } from "../widgets.js";

export const NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9._\\-]*";
export const KINDS = { meshes: "3D models", photos: "Photos" };
const DOWNLOAD = "Downloads an image encoder once (815 MB).";
/** For each kind, the way that needs the encoder and the way that does not. */
const METHODS = {
  meshes: {
    appearance: ["By appearance", `Best for photos and words. ${DOWNLOAD}`],
    silhouette: ["By outlines only", "No download. Suits sketches and plain backgrounds."],
  },
  photos: {
    appearance: ["By place and content", `Also finds photos by words. ${DOWNLOAD}`],
    silhouette: ["By place only", "No download. Sites, dates, names and tags."],
  },
};

export const methodField = (kind) =>
  h(
    "fieldset.method-choices",
    h("legend", "Index them"),
    Object.entries(METHODS[kind]).map(([value, [title, text]], i) =>
      h(
        "label",
        h("input", { type: "radio", name: "method", value, checked: i === 0 }),
        h("span", h("strong", title), h("span.muted", text)),
      ),
    ),
  );

/** What was chosen in a `methodField`, as a run's request says it. */
export const methodOf = (kind, values) =>
  values.method &&
  (kind === "meshes" ? { method: values.method } : { embed: values.method === "appearance" });

/**
 * `suggest(kind)` sets the kind until the user chooses one. `read(values)` gives `collection`,
 * `kind` and the method for the form's values. With `fixed`, a collection, there is nothing to choose.
 */
export function targetFields(collections, fixed, preferredKind = "meshes") {
  const [kinds, place, method] = [h("div"), h(".target-place"), h("div")];
  let [kind, isChosen] = [fixed?.kind ?? preferredKind, Boolean(fixed)];
  let chosen = fixed;

  function showPlace() {
    const own = collections.filter((one) => one.kind === kind);
    const usual = own.find((one) => one.name === kind) ?? own.find((one) => !isDemo(one));
    const options = own.map((one) => h("option", { selected: one === usual }, one.name));
    const other = h("option", { value: "", selected: !usual }, "A new collection");
    const menu = h("select.field", { onchange: adapt }, options, other);
    const isFree = !collections.some((one) => one.name === kind);
    const name = h("input.field", {
      name: "collection",
      value: isFree ? kind : "",
      required: true,
      maxlength: 64,
      pattern: NAME_PATTERN,
      title: "Letters, digits, dots, hyphens and underscores",
    });
    const naming = h("label", "Name of the collection", name);
    function adapt() {
      chosen = own.find((one) => one.name === menu.value);
      naming.hidden = name.disabled = Boolean(chosen);
      showMethod();
    }
    fill(place, own.length && h("label", "Add to", menu), naming);
    adapt();
  }
  function showMethod() {
    method.hidden = Boolean(chosen?.snapshot);
    fill(method, !method.hidden && methodField(kind));
  }
  function showKinds() {
    const choose = (value) => {
      [kind, isChosen] = [value, true];
      showPlace();
    };
    fill(kinds, segmented("Kind of files", KINDS, kind, choose));
    showPlace();
  }
  if (fixed) showMethod();
  else showKinds();
  return {
    fields: [!fixed && [kinds, place], method],
    suggest(value) {
      if (isChosen || !value || value === kind) return;
      kind = value;
      showKinds();
    },
    read: (values) => ({
      collection: chosen?.name ?? values.collection,
      kind,
      ...methodOf(kind, values),
    }),
  };
}

const isDemo = ({ name }) => name.startsWith("demo-");

// The field for words, and the buttons that add pictures, a sketch or a mesh.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { button, chooseFiles } from "../widgets.js";

const PAUSE_MS = 350;

/** A field that reports its text on Enter, and after a pause in typing. */
export function textField(attributes, ontext) {
  let [timer, reported] = [0, attributes.value ?? ""];
  const report = () => {
    clearTimeout(timer);
    if (!input.isConnected || input.value.trim() === reported) return;
    reported = input.value.trim();
    ontext(reported);
  };
  const input = h("input", {
    type: "search",
    enterkeyhint: "search",
    autocomplete: "off",
    maxlength: 300,
    ...attributes,
  });
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(report, PAUSE_MS);
  });
  input.addEventListener("keydown", (event) => event.key === "Enter" && report());
  const clear = () => (input.value = reported = "");
  return { element: h("label.text-field", icon("search"), input), clear };
}

export function searchBar({ info, collection, text, ontext, onfiles, onsketch }) {
  const hasLooks = collection.method === "appearance";
  const field = textField(
    {
      value: text,
      "aria-label": "Describe it in words",
      placeholder: hasLooks ? "Describe it, or type its name" : "Type a name, folder or tag",
      autofocus: matchMedia("(pointer: fine)").matches,
    },
    ontext,
  );
  const chooser = (attributes) => () => chooseFiles(attributes, onfiles);
  // Phones grey out files whose suffix they do not know, so there any file may be chosen.
  const withSides = [...info.mesh_suffixes, ".bin", ".mtl", "image/*"];
  const meshTypes = matchMedia("(pointer: fine)").matches && withSides.join();
  const tools = h(
    ".query-tools",
    button("picture", "Picture", chooser({ accept: "image/*,.heic,.heif", multiple: true })),
    button(
      "camera",
      "Camera",
      chooser({ accept: "image/*", capture: "environment" }),
      ".touch-only",
    ),
    button("pen", "Sketch", onsketch),
    button("cube", "Mesh", chooser({ accept: meshTypes, multiple: true })),
  );
  return {
    element: h(".search-bar", { role: "search" }, field.element, tools),
    clear: field.clear,
  };
}

// The dialog that adds a folder of the service's machine.

import { get, send } from "../api.js";
import { formDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { counted, number } from "../format.js";
import { icon } from "../icons.js";
import { region } from "../widgets.js";
import { dotted } from "./rows.js";

/** Browses the service's roots. Its field `path` holds the folder on screen, or what was typed. */
function folderPicker(signal, onlisted) {
  const path = h("input.field", {
    name: "path",
    required: true,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    placeholder: "Choose a folder below, or type its path",
    onkeydown(event) {
      if (event.key !== "Enter") return;
      event.preventDefault();
      open(path.value.trim());
    },
  });
  const list = region(signal, "That folder cannot be opened");
  const [trail, contents] = [
    h("nav.folder-trail", { "aria-label": "Folders above" }),
    h("p.muted"),
  ];
  let hasManyRoots = false;

  const opener = (to, ...children) =>
    h("button", { type: "button", onclick: () => open(to) }, children);

  const open = (wanted) =>
    list.show(async (own) => {
      let listing = await get(["folders"], { path: wanted }, own);
      if (!wanted) hasManyRoots = listing.folders.length > 1;
      if (!wanted && !hasManyRoots)
        listing = await get(["folders"], { path: listing.folders[0].path }, own);
      path.value = listing.path ?? "";
      const above = [hasManyRoots && { name: "All places", path: "" }, ...listing.trail].filter(
        Boolean,
      );
      fill(
        trail,
        above.map((one, i) => [i && icon("right"), opener(one.path, one.name)]),
      );
      trail.scrollLeft = trail.scrollWidth;
      if (list.element.contains(document.activeElement)) trail.lastElementChild?.focus();
      list.element.scrollTop = 0;
      fill(contents, listing.path && describe(listing));
      onlisted(listing);
      return [
        listing.folders.map((one) =>
          opener(one.path, icon("folder"), h("span", one.name), icon("right")),
        ),
        listing.more_folders &&
          h("p.muted", `${number(listing.more_folders)} more; type the path of one.`),
        !listing.folders.length && h("p.muted", "It has no further folders."),
      ];
    });

  open("");
  list.element.classList.add("folder-list");
  return [
    h("label", "Folder", path),
    h(".folder-picker", { tabindex: -1, autofocus: true }, trail, list.element),
    contents,
  ];
}

function describe({ meshes, photos, archives }) {
  const counts = Object.entries({ "mesh file": meshes, photo: photos, archive: archives });
  const found = dotted(counts.map(([noun, count]) => count && counted(count, noun)));
  return `${found ? `${found} here. ` : ""}Folders within it are included. Its files are only read.`;
}

/** `target` is from `targetFields`. */
export function addFolderDialog(target, signal, onstarted) {
  const suggest = ({ meshes, photos }) => target.suggest(meshes ? "meshes" : photos && "photos");
  async function onsubmit(values) {
    const { collection, ...request } = target.read(values);
    await send("POST", ["collections", collection, "runs"], {
      ...request,
      sources: [values.path.trim()],
    });
    await onstarted();
  }
  const body = [folderPicker(signal, suggest), target.fields];
  formDialog({
    title: "Add a folder",
    body,
    signal,
    action: "Add this folder",
    classes: ".add-sheet",
    onsubmit,
  });
}

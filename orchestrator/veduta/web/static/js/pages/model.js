// One model: a 3D view, its facts and annotations, its kit and parts, duplicates and similar models.

import { address, get, getBytes, link } from "../api.js";
import { pickCollection } from "../collections.js";
import { fill, h, prefersReducedMotion } from "../dom.js";
import { counted, dimensions, fileName, number, sentence } from "../format.js";
import { icon } from "../icons.js";
import { annotationPanel } from "../model/annotations.js";
import { viewAddress } from "../model/cards.js";
import { checkedDownload } from "../model/download.js";
import { relatedSections } from "../model/related.js";
import { modelViewer } from "../model/viewer.js";
import { searchOnDrop } from "../search/query.js";
import { backLink, isPlainClick, refresh } from "../state.js";
import { attempt, toast } from "../toast.js";
import { facts, iconButton, picture } from "../widgets.js";

export async function modelPage({ info, collection: name, id, parameters, signal }) {
  const collection = pickCollection(info, "meshes", name);
  const at = ["meshes", name, "models", id];
  const [model, bytes] = await Promise.all([
    get(at, {}, signal),
    getBytes([...at, "surface"], signal),
  ]);
  const path = model.paths.includes(parameters.path) ? parameters.path : model.path;
  const viewer = modelViewer({
    bytes,
    materials: model.coloured && getBytes([...at, "materials"], signal),
    standard: model.viewpoint.rotation,
    start: rotationIn(parameters.view),
    still: (rotation) => viewAddress(collection, id, { rotation }, 768),
    signal,
  });

  function viewButton(view, i) {
    const label = `View ${i + 1}, which stands for ${view.represents} of 320`;
    const onclick = () => {
      viewer.rotateTo(view.rotation);
      viewer.element.scrollIntoView({
        block: "nearest",
        behavior: prefersReducedMotion() ? "auto" : "smooth",
      });
    };
    return h(
      "button.view",
      { type: "button", title: label, "aria-label": label, onclick },
      picture(viewAddress(collection, id, view, 112)),
    );
  }

  const fault = h("p.fault", { role: "alert" });
  function downloadLink(selector, copy, label, ...children) {
    const href = address([...at, "file"], { path: copy, sides: true });
    function onclick(event) {
      if (!isPlainClick(event)) return;
      event.preventDefault();
      fill(fault);
      checkedDownload(href).catch((error) => {
        fill(fault, sentence(error.message)).scrollIntoView({ block: "nearest" });
      });
    }
    const attributes = { href, download: true, onclick, title: label, "aria-label": label };
    return h(selector, attributes, icon("download"), children);
  }
  function pathRow(copy) {
    const copyPath = () =>
      navigator.clipboard.writeText(copy).then(() => toast("Copied the path."));
    return h(
      "li",
      h("code", copy),
      navigator.clipboard && iconButton("copy", "Copy the path", () => attempt(copyPath)),
      model.downloadable &&
        model.paths.length > 1 &&
        downloadLink("a.icon-button", copy, `Save as ${fileName(copy)}`),
    );
  }

  const table = h(".model-facts");
  const notes = annotationPanel(collection, id, { mayEdit: info.may_edit, onedit: reread, signal });
  function showChangeable(now) {
    notes.show(now);
    fill(table, factsOf(now));
  }
  /** An edit of annotations leaves the 3D view as the user has turned it. */
  async function reread() {
    const now = await get(at, {}, signal);
    const shape = (one) => JSON.stringify([one.paths, one.dimensions, one.faces, one.coloured]);
    if (shape(now) === shape(model)) showChangeable(now);
    else refresh();
  }
  showChangeable(model);

  const action = model.part_of ? "Download its file" : "Download";
  const details = h(
    ".model-details",
    backLink(link(["models", name]), "Models"),
    h("h1", fileName(path)),
    model.downloadable
      ? downloadLink("a.button.primary", path, action, action)
      : h("p.muted", "Its file cannot be reached from this service."),
    fault,
    notes.element,
    table,
    h("h2", model.paths.length > 1 ? counted(model.paths.length, "path") : "Path"),
    h("ul.paths", model.paths.map(pathRow)),
    h("h2", counted(model.views.length, "characteristic view")),
    h(".views", model.views.map(viewButton)),
  );
  return {
    title: fileName(path),
    content: h(
      ".page",
      h(".model-top", viewer.element, details),
      relatedSections(collection, model, signal),
    ),
    drop: searchOnDrop(collection),
    onchange: () => reread().catch((error) => error.code === "not_found" && refresh()),
  };
}

const factsOf = (model) =>
  facts([
    ["Size", dimensions(model) + (model.unit ? "" : " (unit assumed)")],
    ["Faces", number(model.faces)],
    ["In its file", model.copies > 1 && `${number(model.copies)} times`],
    ["Left out", sentence(model.left_out.join(", "))],
    ["Id", h("code", model.id)],
    ...model.external_ids.map((own) => ["Your id", h("code", own)]),
  ]);

function rotationIn(text = "") {
  const values = text.split(",").map(Number);
  if (values.length === 9 && values.every(Number.isFinite))
    return [0, 3, 6].map((i) => values.slice(i, i + 3));
}

// One model: a 3D view, its facts, its characteristic views, duplicates and similar models.

import { address, get, getBytes, link } from "../api.js";
import { pickCollection } from "../collections.js";
import { fill, h, prefersReducedMotion } from "../dom.js";
import { counted, dimensions, fileName, number, sentence } from "../format.js";
import { icon } from "../icons.js";
import { modelCard, skeletons, viewAddress } from "../model/cards.js";
import { modelViewer } from "../model/viewer.js";
import { searchOnDrop } from "../search/query.js";
import { toast } from "../toast.js";
import { errorState, facts, iconButton, picture } from "../widgets.js";

const SIMILAR = 12;

export async function modelPage({ info, collection: name, id, parameters, signal }) {
  const collection = pickCollection(info, "meshes", name);
  const at = ["meshes", name, "models", id];
  const [model, bytes] = await Promise.all([
    get(at, {}, signal),
    getBytes([...at, "surface"], signal),
  ]);
  const title = fileName(model.path);
  const viewer = modelViewer({
    bytes,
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

  function section(heading, loading, load) {
    const body = h("div", loading);
    const show = () =>
      load().then(
        (content) => fill(body, content),
        (error) => signal.aborted || fill(body, errorState("This did not load", error, show)),
      );
    show();
    return h("section.page-section", h("h2", heading), body);
  }
  const cards = (models, label) =>
    h(
      ".grid",
      models.map((other) => modelCard(collection, other, { label: label?.(other) })),
    );

  const details = h(
    ".model-details",
    h("a.back", { href: link(["models", name]) }, icon("left"), name),
    h("h1", title),
    model.tags.length > 0 &&
      h(
        ".tags",
        model.tags.map((tag) => h("a.badge", { href: link(["models", name], { tag }) }, tag)),
      ),
    model.downloadable
      ? h(
          "a.button.primary",
          { href: address([...at, "file"]), download: true },
          icon("download"),
          model.part_of ? "Download its file" : "Download",
        )
      : h("p.muted", "Its file cannot be reached from this service."),
    facts([
      ["Size", dimensions(model) + (model.unit ? "" : " (unit assumed)")],
      ["Faces", number(model.faces)],
      ...(model.copies > 1 ? [["In its file", `${number(model.copies)} times`]] : []),
      ...(model.left_out.length ? [["Left out", sentence(model.left_out.join(", "))]] : []),
      ["Id", h("code", model.id)],
      ...model.external_ids.map((own) => ["Your id", h("code", own)]),
    ]),
    model.note && [h("h2", "Note"), h("p.model-note", model.note)],
    h("h2", model.paths.length > 1 ? counted(model.paths.length, "path") : "Path"),
    h("ul.paths", model.paths.map(pathRow)),
    h("h2", counted(model.views.length, "characteristic view")),
    h(".views", model.views.map(viewButton)),
  );
  const containment = h("div");
  const times = (other) => (other.copies > 1 ? `× ${number(other.copies)}` : undefined);
  const listed = (heading, models) =>
    models.length && h("section.page-section", h("h2", heading), cards(models, times));
  get([...at, "containment"], {}, signal).then(
    (found) =>
      fill(containment, listed("Contains", found.contains), listed("Is used in", found.used_in)),
    (error) => signal.aborted || fill(containment, errorState("Its parts did not load", error)),
  );
  const content = h(
    ".page",
    h(".model-top", viewer.element, details),
    containment,
    !model.part_of &&
      section("Duplicates", h("p.muted", "Comparing…"), async () => {
        const [{ same, relatives } = { same: [], relatives: [] }] = (
          await get([...at, "duplicates"], {}, signal)
        ).groups;
        const copies = same.filter((copy) => copy.id !== model.id);
        return [
          copies.length
            ? cards(copies, relationLabel)
            : h("p.muted", "No other model has this shape and size."),
          relatives.length && [h("h3", "Related, but not the same"), cards(relatives, differences)],
        ];
      }),
    section("Similar models", h(".grid", skeletons(6)), async () => {
      const { results } = await get([...at, "similar"], { k: SIMILAR }, signal);
      return results.length ? cards(results) : h("p.muted", "The collection has no other model.");
    }),
  );
  return { title, content, drop: searchOnDrop(info, collection) };
}

function relationLabel(copy) {
  if (copy.exact) return "Same shape";
  if (copy.archived && copy.same_surface) return "Same shape, in an archive";
  return copy.same_surface ? "Same shape, other data" : "Remeshed";
}

function differences({ scale, mirrored, altered }) {
  const found = [
    scale !== 1 && `scaled × ${+scale.toPrecision(3)}`,
    mirrored && "mirrored",
    altered && "altered",
  ];
  return sentence(found.filter(Boolean).join(", "));
}

function rotationIn(text = "") {
  const values = text.split(",").map(Number);
  if (values.length === 9 && values.every(Number.isFinite))
    return [0, 3, 6].map((i) => values.slice(i, i + 3));
}

function pathRow(path) {
  const copy = () => navigator.clipboard.writeText(path).then(() => toast("Copied the path."));
  return h("li", h("code", path), navigator.clipboard && iconButton("copy", "Copy the path", copy));
}

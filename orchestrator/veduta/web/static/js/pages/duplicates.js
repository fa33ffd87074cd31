// Reviewing groups of models that have one shape. Nothing here deletes a file.

import { get, link, send } from "../api.js";
import { collectionMenu, noCollection, pickCollection } from "../collections.js";
import { fill, h } from "../dom.js";
import { counted, dimensions, fileName, fileSize, number } from "../format.js";
import { differences, noModels, relationLabel, thumbnailAddress } from "../model/cards.js";
import { modelsHead } from "../model/head.js";
import { choice, filterField, suggestingField } from "../search/filters.js";
import { remember } from "../state.js";
import { attempt, toast } from "../toast.js";
import { badge, button, emptyState, picture, region } from "../widgets.js";

const PAGE = 20;
const RULES = {
  "": "The most faces",
  oldest: "The oldest file",
  newest: "The newest file",
  smallest: "The smallest file",
  largest: "The largest file",
  shortest: "The shortest path",
  archived: "The one in an archive",
};

export async function duplicatesPage({ info, collection: name, parameters, signal }) {
  const collection = pickCollection(info, "meshes", name);
  if (!collection) return noCollection("meshes");
  const collections = collectionMenu(info, collection, "duplicates");
  if (!collection.items) return noModels(collection, collections);
  const { keep, prefer, accepted, offset } = parameters;
  const values = { keep, prefer, accepted, offset: Number(offset) || null };
  const at = ["meshes", collection.name];
  const status = h("p.muted", { role: "status" });
  const list = region(signal, "The duplicates did not load");

  const load = (own) => get([...at, "duplicates"], { ...values, limit: PAGE }, own);
  const show = (first) =>
    list.show(async (own) => {
      remember(["duplicates", collection.name], values);
      let page = first ?? (await load(own));
      for (; page.progress; page = await load(own)) fill(list.element, comparing(page.progress));
      if (values.offset && values.offset >= page.total) return turnTo(values.offset - PAGE);
      return pageOf(page);
    });
  function turnTo(start) {
    values.offset = Math.max(start, 0) || null;
    scrollTo(0, 0);
    return show();
  }

  const setAccepted = (group, isAccepted) =>
    attempt(async () => {
      const route = [...at, "models", group.same[0].id, "duplicates", "accepted"];
      await send(isAccepted ? "PUT" : "DELETE", route);
      const text = isAccepted ? "Hidden until it gains a file." : "It is up for review again.";
      toast(text, { label: "Undo", run: () => setAccepted(group, !isAccepted) });
      if (!signal.aborted) show();
    });

  function fileRow(model, path, relation, verdict) {
    return h(
      "li",
      h(
        "a",
        { href: link(["models", collection.name, model.id], { path }) },
        h(".copy-picture", picture(thumbnailAddress(collection, model.id))),
        h(
          ".copy-text",
          h("strong", fileName(path)),
          h("code", path.slice(0, -fileName(path).length)),
          h(
            "span",
            [relation, counted(model.faces, "face"), dimensions(model)].filter(Boolean).join(" · "),
          ),
        ),
        verdict,
      ),
    );
  }

  function groupCard(group) {
    const [first, ...copies] = group.same;
    const spare = group.same.flatMap((copy) => (copy.exact ? copy.paths : [])).slice(1);
    const verdict = (path) => spare.includes(path) && badge("Spare", "warn");
    const rows = (model, relation, paths = model.paths) =>
      paths.map((path) => fileRow(model, path, relation, verdict(path)));
    const summary = spare.length
      ? `${counted(spare.length, "spare file")}, ${fileSize(group.spare_bytes)}`
      : "No file is spare: they differ";
    const copyPaths = async () => {
      // A line break within a name must not make it read as two other files.
      const lines = spare.map((path) => (/[\n\r]/.test(path) ? JSON.stringify(path) : path));
      await navigator.clipboard.writeText(lines.join("\n"));
      toast(`Copied ${counted(spare.length, "path")}.`);
    };
    const [symbol, label] = group.accepted ? ["undo", "Review again"] : ["check", "Keep them all"];
    return h(
      "section.card.copy-group",
      { "aria-label": fileName(first.path) },
      h(
        "header",
        h("h2", summary),
        spare.length &&
          navigator.clipboard &&
          button("copy", "Copy spare paths", () => attempt(copyPaths), ".small"),
        info.may_edit && button(symbol, label, () => setAccepted(group, !group.accepted), ".small"),
      ),
      h(
        "ul",
        fileRow(first, first.path, "", spare.length && badge("Keep", "good")),
        rows(first, "Same file", first.paths.slice(1)),
        copies.map((copy) => rows(copy, relationLabel(copy))),
        group.relatives.map((relative) => rows(relative, differences(relative))),
      ),
    );
  }

  function pageOf({ groups, total, offset: start, unverified, accepted: hidden }) {
    const counts = values.accepted
      ? [`${counted(total, "group")} accepted`]
      : [`${counted(total, "group")} to review`, hidden && `${number(hidden)} accepted`];
    fill(status, counts.filter(Boolean).join(" · "));
    if (!total && values.accepted)
      return emptyState(
        "copy",
        "None accepted",
        "Groups whose files may all stay are listed here.",
      );
    if (!total) return emptyState("check", "Nothing to review", "No duplicates are waiting.");
    const [back, on] = [-PAGE, PAGE].map((by) => () => turnTo(start + by));
    const left = `${counted(unverified.length, "file")} changed or cannot be read, and left out`;
    return [
      unverified.length &&
        h(
          "details.muted.unverified",
          h("summary", left),
          unverified.map((path) => h("p", path)),
        ),
      h(".copy-groups", groups.map(groupCard)),
      total > PAGE &&
        h(
          "nav.pager",
          { "aria-label": "Pages" },
          Object.assign(button("left", "Previous", back), { disabled: !start }),
          h(
            "span.muted",
            `${number(start + 1)}–${number(Math.min(start + PAGE, total))} of ${number(total)}`,
          ),
          Object.assign(button("right", "Next", on), { disabled: start + PAGE >= total }),
        ),
    ];
  }

  const field = (key, label, controls, onchange = () => show()) =>
    filterField(values, key, label, controls, onchange).element;
  const content = h(
    ".page.duplicates",
    modelsHead(collection, "duplicates", status, collections),
    h(
      "p.muted.lead",
      "Veduta never deletes your files. A spare one has nothing that the kept one lacks: " +
        "delete it yourself, and the next scan takes it out.",
    ),
    h(
      ".filters",
      field("keep", "Of equal files, keep", [choice(RULES)]),
      field(
        "prefer",
        "Prefer the folder",
        suggestingField(collection, "folders", { placeholder: "None" }),
      ),
      field("accepted", "Show", [choice({ "": "To review", true: "Accepted" })], () => turnTo(0)),
    ),
    list.element,
  );
  // A finished scan is drawn with the page, so that a redraw keeps its place. A long one follows.
  const first = await load(signal).catch(() => null);
  const showing = show(first);
  if (first && !first.progress) await showing;
  return { title: "Duplicates", content };
}

function comparing({ done, total }) {
  const bar = h("progress", total ? { value: done, max: total } : {});
  return emptyState("copy", "Comparing shapes", "This goes on if you leave the page.", bar);
}

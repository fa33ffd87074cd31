// A collection's card in the Library: its runs, sources, uploads, failures and schedules.

import { address, get, link, photoAddress, request, send } from "../api.js";
import { formDialog, menu } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { counted, fileName, moment } from "../format.js";
import { icon } from "../icons.js";
import { attempt } from "../toast.js";
import { button, iconButton, infiniteList, picture } from "../widgets.js";
import { dotted, failureRow, item, keyedList, notice, part, row } from "./rows.js";
import { isLive, liveRun, remarksOn } from "./runs.js";
import { scheduleDialog, scheduleRow } from "./schedules.js";
import { methodField, methodOf } from "./target.js";
import { uploadList } from "./uploads.js";

const PICTURES = 9;

/**
 * For `keyedList`. Its data are a collection with its `runs` and `schedules`. `page` is
 * `{ info, signal, changed(), addFolder(collection), upload(collection) }`.
 */
export function collectionCard({ name, kind }, page) {
  const { info, signal } = page;
  const changed = info.may_edit && page.changed;
  const start = (options = {}) =>
    send("POST", ["collections", name, "runs"], { kind, ...options }).then(changed);
  const starter = (options) => () => attempt(() => start(options));
  const confirm = (title, text, action, onsubmit) =>
    formDialog({ title, body: h("p", text), action, classes: ".danger", signal, onsubmit });
  let current = null;

  const askMethod = (title, text, options) =>
    formDialog({
      title,
      body: [h("p.muted", text), methodField(kind)],
      action: "Start",
      signal,
      onsubmit: (values) => start({ ...methodOf(kind, values), ...options }),
    });
  const reindex = () =>
    askMethod(`Index ${name} anew`, "Searches go on meanwhile, and tags and notes stay.", {
      reindex: true,
    });
  // A collection gets its method only with its first snapshot.
  const scan = () =>
    current.snapshot
      ? attempt(start)
      : askMethod(`Scan ${name}`, "Work that was finished is used again.");

  function actions({ snapshot, method, has_uploads: hasUploads }) {
    const removeMissing = () =>
      confirm(
        "Remove missing files?",
        "Every file that is gone from its folder leaves the collection. Check first that no drive is unplugged.",
        "Remove",
        () => start({ allow_removals: true }),
      );
    const remove = () =>
      confirm(
        `Remove ${name}?`,
        "The collection and its schedules go. No file is deleted.",
        "Remove",
        () => send("DELETE", ["collections", name]).then(changed),
      );
    return menu(iconButton("more", `More for ${name}`), [
      info.may_add_folders && ["folder", "Add a folder", () => page.addFolder(current)],
      ["upload", "Upload files", () => page.upload(current)],
      snapshot && ["clock", "Add a schedule", () => scheduleDialog(name, signal, changed)],
      snapshot && ["undo", method === "silhouette" ? "Index by appearance" : "Index anew", reindex],
      snapshot && ["check", "Check and repair", starter({ verify: true })],
      snapshot && ["minus", "Remove missing files", removeMissing],
      snapshot && !hasUploads && ["bin", "Remove the collection", remove],
    ]);
  }

  const summary = part((text) => text, "p.muted");
  const tools = part(
    (collection) => [
      collection.isFilled && openers(name, kind),
      changed && !collection.isStarting && button("undo", "Scan again", scan),
      changed && actions(collection),
    ],
    ".head-tools",
  );
  const strip = part((snapshot) => snapshot && pictureStrip(name, kind, signal));
  const remarks = part((texts) => texts.map((text) => notice(text)), ".card-remarks");

  const failures = part(([failed]) => {
    if (!failed) return null;
    const load = (offset) => get(["collections", name, "failures"], { offset }, signal);
    const retry =
      changed && button("", "Retry failures", starter({ retry_failed: true }), ".small");
    const head = item("warning", `${counted(failed, "file")} could not be read`, "", retry);
    return row(head, infiniteList(h("ul.failures"), load, failureRow, signal));
  });

  function sourceRow({ location, keep_missing: isInbox, exclude }) {
    const lost = isInbox ? " What was kept of files taken from this inbox is lost." : "";
    const remove = () =>
      confirm(
        `Remove ${fileName(location)}?`,
        `Its files leave ${name}, and stay where they are.${lost}`,
        "Remove",
        () =>
          request(address(["collections", name, "sources"], { location }), {
            method: "DELETE",
          }).then(changed),
      );
    const text = dotted(
      location,
      isInbox && "an inbox",
      exclude.length && `without ${exclude.join(", ")}`,
    );
    const end = changed && iconButton("close", `Remove ${fileName(location)}`, remove);
    return row(item("folder", fileName(location) || location, text, end));
  }

  const [live, sources, schedules] = [h("div"), h("div"), h("div")];
  const showLive = keyedList(
    live,
    (run) => run.id,
    (run) => liveRun(run, info.may_edit),
  );
  const showSources = keyedList(sources, (source) => source.location, sourceRow);
  const showSchedules = keyedList(
    schedules,
    (one) => one.name,
    (one) => scheduleRow(one, changed),
  );
  const uploads = part((first) => first && uploadList(name, "", signal, changed, first));

  function update(collection) {
    const { runs, snapshot, items, method, has_uploads } = collection;
    const [running, last] = [runs.filter(isLive), runs.find((run) => !isLive(run))];
    const count = snapshot
      ? counted(items, kind === "meshes" ? "mesh file" : "photo")
      : "Nothing in it yet";
    const scanned = last?.state === "done" && moment(last.updated);
    const stopped =
      last?.state === "interrupted" && "The last run was stopped. “Scan again” goes on from there.";
    current = collection;
    summary.show(dotted(count, method === "silhouette" && "by outlines", scanned));
    tools.show({
      snapshot: Boolean(snapshot),
      isFilled: items > 0,
      isStarting: !snapshot && running.length > 0,
      method,
      has_uploads,
    });
    strip.show(items && snapshot);
    remarks.show(last && !running.length ? [stopped, ...remarksOn(last)].filter(Boolean) : []);
    showLive(running.toReversed());
    failures.show([collection.failed, collection.failed && snapshot]);
    showSources(collection.sources);
    uploads.show(collection.uploads);
    showSchedules(collection.schedules);
  }

  const mark = h(".empty-icon", icon(kind === "meshes" ? "cube" : "picture"));
  const card = h(
    "section.collection-card.rows",
    { "aria-label": name },
    h("header", mark, h("div", h("h2", name), summary.element), tools.element),
    [strip.element, remarks.element, live, failures.element, sources, uploads.element, schedules],
  );
  return Object.assign(card, { update });
}

function openers(name, kind) {
  const [section, label] = kind === "meshes" ? ["search", "Search it"] : ["sites", "See its sites"];
  return h("a.button.primary", { href: link([section, name]) }, label);
}

/** The first few models or photos. They only decorate the card, so a failure leaves them out. */
function pictureStrip(name, kind, signal) {
  const href = link([kind === "meshes" ? "models" : "photos", name]);
  const strip = h("a.picture-strip", { href, "aria-label": `Browse ${name}` });
  const source = ({ id }) =>
    kind === "meshes"
      ? address([kind, name, "models", id, "thumbnail"])
      : photoAddress(name, id, 200);
  get([kind, name, kind === "meshes" ? "models" : "photos"], { limit: PICTURES }, signal).then(
    (page) =>
      fill(
        strip,
        (page.models ?? page.results).map((one) => picture(source(one))),
      ),
    () => strip.remove(),
  );
  return strip;
}

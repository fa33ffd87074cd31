// Filling the store: what each collection is made from, and the ways to add to it.

import { get, send } from "../api.js";
import { formDialog } from "../dialogs.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { collectionCard } from "../library/collection.js";
import { addFolderDialog } from "../library/folders.js";
import { keepFresh, keyedList, notice, part } from "../library/rows.js";
import { isLive } from "../library/runs.js";
import { withStanding } from "../library/schedules.js";
import { KINDS, methodField, targetFields } from "../library/target.js";
import { transferEvents, transfers } from "../library/transfers.js";
import { droppedFiles, transferRow, uploadDialog } from "../library/uploads.js";
import { attempt } from "../toast.js";
import { button, emptyState, iconButton } from "../widgets.js";
import { editorDialog } from "./sign-in.js";

const RECENT_RUNS = 20;
const RECENT_FAILURE_MS = 3600_000;
const TRANSFER_REDRAW_MS = 200;

export async function libraryPage({ info, parameters, signal }) {
  const kind = Object.hasOwn(KINDS, parameters.kind) ? parameters.kind : undefined;
  let [collections, uploading] = [[], null];
  const page = {
    info,
    signal,
    changed: () => fresh.now(),
    addFolder: (fixed) =>
      addFolderDialog(targetFields(collections, fixed, kind), signal, page.changed),
    upload(fixed, files) {
      uploading = uploadDialog(targetFields(collections, fixed, kind), info, signal, files);
    },
    loadDemo: () => demoDialog(signal, page.changed),
  };
  const [cards, sending] = [h(".collection-cards"), h(".rows.transfers")];
  const showCards = keyedList(
    cards,
    ({ name, kind }) => `${kind} ${name}`,
    (one) => collectionCard(one, page),
  );
  const showSending = keyedList(
    sending,
    ({ transfer, isActive }) => `${transfer.id} ${isActive}`,
    transferRow,
  );
  const top = part((isEmpty) => (isEmpty ? welcome(page) : head(page)));
  const lost = part((runs) => runs.map((run) => lostRunNotice(run, page.changed)));
  const uploadsOf = uploadsCache(signal);

  function showTransfers() {
    const brief = (transfer) => ({
      sent: transfer.sent,
      left: transfer.left.size,
      isActive: transfer.isActive,
    });
    showSending([...transfers].map((transfer) => ({ transfer, ...brief(transfer) })));
  }

  async function refresh() {
    const [listed, { items: runs }, { items: schedules }] = await Promise.all([
      get(["collections"], { limit: 500 }, signal),
      get(["runs"], { limit: RECENT_RUNS }, signal),
      get(["schedules"], { limit: 500 }, signal),
    ]);
    const of = (name, all) => all.filter(({ collection }) => collection === name);
    const complete = async (one) => ({
      ...one,
      runs: of(one.name, runs),
      schedules: of(one.name, schedules).map((schedule) => withStanding(schedule, runs)),
      uploads: await uploadsOf(one, of(one.name, runs)[0]),
    });
    collections = await Promise.all(listed.items.map(complete));
    const isLost = (run) =>
      run.error &&
      run === of(run.collection, runs)[0] &&
      !collections.some(({ name }) => name === run.collection) &&
      Date.now() - Date.parse(run.updated) < RECENT_FAILURE_MS &&
      !sessionStorage[`dismissed ${run.id}`];
    top.show(!collections.length && !transfers.size);
    lost.show(runs.filter(isLost));
    showCards(collections);
    return runs.some(isLive);
  }

  const fresh = await keepFresh(refresh, signal);
  const redraw = setInterval(showTransfers, TRANSFER_REDRAW_MS);
  signal.addEventListener("abort", () => clearInterval(redraw));
  transferEvents.addEventListener("change", page.changed, { signal });
  showTransfers();

  const take = (files, entries) =>
    attempt(async () => {
      const found = await droppedFiles(files, entries);
      if (uploading?.isOpen()) uploading.take(found);
      else page.upload(null, found);
    });
  return {
    title: "Library",
    content: h(".page.narrow", top.element, fresh.faults, lost.element, sending, cards),
    drop: info.may_edit ? { hint: "Drop files or folders to upload them", take } : null,
  };
}

/** Listing uploads takes time in proportion to their number, so do it only after a new run. */
function uploadsCache(signal) {
  const known = new Map();
  return async ({ name, has_uploads: hasUploads }, lastRun) => {
    if (!hasUploads) return null;
    const version = `${lastRun?.id} ${lastRun?.progress?.phase}`;
    if (known.get(name)?.version !== version)
      known.set(name, { version, first: await get(["collections", name, "uploads"], {}, signal) });
    return known.get(name).first;
  };
}

/** A first run that fails leaves no collection, and so no card to say why. */
function lostRunNotice(run, changed) {
  const dismiss = () => {
    sessionStorage[`dismissed ${run.id}`] = true;
    changed();
  };
  return notice(
    `Nothing was added to ${run.collection}: ${run.error}`,
    iconButton("close", "Dismiss", dismiss),
  );
}

const signInButton = (signal) =>
  button("lock", "Sign in to make changes", () => editorDialog(signal));

function head({ info, signal, addFolder, upload, loadDemo }) {
  const tools = [
    button("", "Load the demo", loadDemo, ".quiet"),
    button("upload", "Upload files", () => upload()),
    info.may_add_folders && button("folder", "Add a folder", () => addFolder()),
  ];
  return h(
    ".page-head.library-head",
    h("div", h("h1", "Library"), h("p.muted", "Your folders and uploads")),
    h(".head-tools", info.may_edit ? tools : signInButton(signal)),
  );
}

function welcome({ info, signal, addFolder, upload, loadDemo }) {
  if (!info.may_edit) {
    const text = "You may look, but adding files needs the edit token.";
    return emptyState("library", "The library is empty", text, signInButton(signal));
  }
  const way = (name, title, text, onclick) =>
    h(
      "button.first-step",
      { type: "button", onclick },
      h(".empty-icon", icon(name)),
      h("strong", title),
      h("span.muted", text),
    );
  return h(
    ".welcome",
    h("h1", "Welcome to Veduta"),
    h(
      "p",
      "Find your 3D models by a photo, a sketch or words, and see where your photos were taken from. Start by adding some.",
    ),
    h(
      ".first-steps",
      info.may_add_folders &&
        way(
          "folder",
          "Add a folder",
          "Of models or photos. They stay where they are, and are only read.",
          () => addFolder(),
        ),
      way(
        "upload",
        "Upload files",
        "Or drop files, folders or a zip here. Veduta keeps them for you.",
        () => upload(),
      ),
      way(
        "cube",
        "Load the demo",
        "Generated models, and photos of a town square, to try it all on.",
        loadDemo,
      ),
    ),
  );
}

function demoDialog(signal, onstarted) {
  const text =
    "This makes the collections demo-models and demo-photos, in a minute or two. You can delete them later.";
  formDialog({
    title: "Load the demo",
    body: [h("p.muted", text), methodField("meshes")],
    action: "Load",
    signal,
    onsubmit: (values) => send("POST", ["demo"], values).then(onstarted),
  });
}

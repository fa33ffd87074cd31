// Choosing files to upload, and the rows of transfers and of what has been uploaded.

import { get, send } from "../api.js";
import { formDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { counted, fileName, fileSize, moment, number } from "../format.js";
import { icon } from "../icons.js";
import { button, chooseFiles, iconButton, infiniteList } from "../widgets.js";
import { dotted, failureRow, item, line, row } from "./rows.js";
import { Transfer } from "./transfers.js";

const LISTED_FAILURES = 20;
const SYSTEM_FOLDERS = ["__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN"];

const isHidden = (name) => name.startsWith(".") || SYSTEM_FOLDERS.includes(name);

const withPaths = (files) =>
  files.map((file) => ({ path: file.webkitRelativePath || file.name, file }));

/** The files of a drop, as `{ path, file }`, with those in its folders. */
export async function droppedFiles(files, entries = []) {
  if (!entries.some((entry) => entry?.isDirectory)) return withPaths(files);
  const found = [];
  async function add(entry) {
    if (entry.isFile) {
      const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
      found.push({ path: entry.fullPath.slice(1), file });
    } else if (!isHidden(entry.name)) {
      const reader = entry.createReader();
      const next = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
      for (let some = await next(); some.length; some = await next())
        await Promise.all(some.map(add));
    }
  }
  await Promise.all(entries.filter(Boolean).map(add));
  return found;
}

/** The one folder that holds them all, if there is one. */
function commonFolder(files) {
  const tops = new Set(files.map(({ path }) => path.match(/^[^/]+(?=\/)/)?.[0]));
  return tops.size === 1 ? [...tops][0] : undefined;
}

const timeAsName = () => `Upload ${new Date().toLocaleString("sv").replaceAll(":", ".")}`;

/** `target` is from `targetFields`, and `dropped` from `droppedFiles`. */
export function uploadDialog(target, info, signal, dropped = []) {
  const zone = h(".upload-zone");
  const folder = h("input.field", { name: "folder", maxlength: 80, placeholder: "None" });
  const naming = h("label", "Keep them in a folder named", folder);
  let files = [];

  function take(chosen) {
    files = chosen.filter(({ path }) => !path.split("/").some(isHidden));
    const common = commonFolder(files);
    if (common)
      files = files.map(({ path, file }) => ({ path: path.slice(common.length + 1), file }));
    folder.value = common ?? (files.length > 1 ? timeAsName() : "");
    naming.hidden = !files.length;
    const has = (suffixes) =>
      files.some(({ path }) => suffixes.some((end) => path.toLowerCase().endsWith(end)));
    target.suggest(has(info.mesh_suffixes) ? "meshes" : has(info.photo_suffixes) && "photos");
    const bytes = files.reduce((sum, { file }) => sum + file.size, 0);
    const what = files.length === 1 ? fileName(files[0].path) : counted(files.length, "file");
    const choose = (attributes) => () =>
      chooseFiles(attributes, (picked) => take(withPaths(picked)));
    fill(
      zone,
      icon(files.length ? "check" : "upload"),
      h("strong", files.length ? dotted(what, fileSize(bytes)) : "Meshes, photos, videos or a zip"),
      h(
        "span",
        button("", "Choose files", choose({ multiple: true }), ".small"),
        button("", "Choose a folder", choose({ webkitdirectory: true }), ".small"),
      ),
    );
  }
  function onsubmit(values) {
    if (!files.length) throw new Error("Choose some files first.");
    const tooLarge = files.find(({ file }) => file.size > info.max_original_bytes);
    if (tooLarge)
      throw new Error(
        `${tooLarge.path} is past the limit of ${fileSize(info.max_original_bytes)}.`,
      );
    const name = values.folder.trim().replaceAll("/", "-");
    const placed = files.map(({ path, file }) => ({ path: name ? `${name}/${path}` : path, file }));
    new Transfer(name || placed[0].path, placed, target.read(values)).start();
  }
  take(dropped);
  const body = [zone, naming, target.fields];
  const dialog = formDialog({
    title: "Upload files",
    body,
    signal,
    action: "Upload",
    classes: ".add-sheet",
    onsubmit,
  });
  return { take, isOpen: () => dialog.open };
}

/** For `keyedList`. Its data are `{ transfer, sent, isActive }`. */
export function transferRow({ transfer, isActive }) {
  const { title, count, bytes, failures } = transfer;
  const cancel = button("", isActive ? "Cancel" : "Dismiss", () => transfer.cancel(), ".small");
  if (!isActive) {
    const retry = button("undo", "Try again", () => transfer.start(), ".small");
    const list = h("ul.failures", failures.slice(0, LISTED_FAILURES).map(failureRow));
    const text = `${number(transfer.left.size)} of ${counted(count, "file")} did not arrive`;
    return row([line(`Upload ${title}`, text, retry, cancel), h(".row-more", list)]);
  }
  const [text, bar] = [h("span"), h("progress", { "aria-label": "Uploading", max: bytes || 1 })];
  function update({ sent }) {
    const files = `${number(count - transfer.left.size)} of ${counted(count, "file")}`;
    fill(text, dotted(files, `${fileSize(sent)} of ${fileSize(bytes)}`));
    bar.value = sent;
  }
  return Object.assign(row([line(`Uploading ${title}`, text, cancel), bar]), { update });
}

/** An uploaded file, or a folder that opens. With `ondeleted`, it has a button that deletes it. */
export function uploadRow(collection, upload, signal, ondeleted) {
  const { path, files, bytes, is_folder: isFolder } = upload;
  const what = isFolder ? `its ${counted(files, "file")}` : "it";
  const confirm = () =>
    formDialog({
      title: `Delete ${fileName(path)}?`,
      body: h(
        "p",
        `Veduta deletes ${what} for good. If you have no other copy, there will be none.`,
      ),
      action: "Delete",
      classes: ".danger",
      signal,
      async onsubmit() {
        await send("DELETE", ["collections", collection, "uploads", ...path.split("/")]);
        element.remove();
        await ondeleted();
      },
    });
  const text = dotted(
    isFolder && counted(files, "file"),
    fileSize(bytes),
    !path.includes("/") && moment(upload.modified),
  );
  const end = ondeleted && iconButton("bin", `Delete ${fileName(path)}`, confirm);
  const more = isFolder && uploadList(collection, path, signal, ondeleted);
  const element = row(item("upload", fileName(path), text, end), more);
  return element;
}

export function uploadList(collection, under, signal, ondeleted, first) {
  const load = (offset) => get(["collections", collection, "uploads"], { under, offset }, signal);
  const render = (upload) => uploadRow(collection, upload, signal, ondeleted);
  return infiniteList(h(".upload-list"), load, render, signal, first);
}

// One site of the store, in the explorer.

import { displayUrl, get, getBytes, link, photoAddress, request } from "../api.js";
import { pickCollection } from "../collections.js";
import { menu } from "../dialogs.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { icon } from "../icons.js";
import { editor } from "../photo/editor.js";
import { photoTools } from "../photo/tools.js";
import { searchOnDrop } from "../search/query.js";
import { explorer } from "../site/explorer.js";
import { exportDialog } from "../site/exports.js";
import { locate, locator } from "../site/locate.js";
import { backLink, keep, refresh } from "../state.js";
import { attempt } from "../toast.js";
import { button, iconButton } from "../widgets.js";

const BEST = 12;

export async function sitePage({ info, collection: name, id, parameters, kept, signal }) {
  const collection = pickCollection(info, "photos", name);
  const at = ["photos", name, "sites", id];
  const [plan, pointBytes, answered] = await Promise.all([
    get([...at, "plan"], {}, signal),
    getBytes([...at, "points"], signal),
    kept.located && locatedNow(collection, kept.located, signal),
  ]);
  const located = answered?.answer.found && answered.answer.site === plan.id ? answered : null;
  const meshes =
    info.collections.some(({ kind }) => kind === "meshes") && pickCollection(info, "meshes");
  const [finder, edit] = [locator(info, collection, signal), editor(info, collection, signal)];
  // The views write to it as they move, so Back finds them where they were. A run may move the site.
  const memory =
    kept.memory?.snapshot === collection.snapshot ? kept.memory : { snapshot: collection.snapshot };
  keep("memory", memory);

  const linkButton = (symbol, label, href) => h("a.button", { href }, icon(symbol), label);
  const photosLink = (more) => link(["photos", name], { site: plan.id, ...more });
  /** The photos become the search's own pictures, so they can be cropped, taken out and kept. */
  async function findModel({ layer, index }) {
    const ids = await get([...at, "representatives"], { layer, cluster: index }, signal);
    const fetchPhoto = async (id, i) =>
      new File(
        [await (await request(photoAddress(name, id), { signal })).blob()],
        `Photo ${i + 1}`,
      );
    searchOnDrop(meshes).take(await Promise.all(ids.map(fetchPhoto)));
  }
  const actions = (cluster) => [
    linkButton("picture", "All photos", photosLink()),
    linkButton("star", "Best photos", photosLink({ best: BEST })),
    finder.button(),
    meshes && button("cube", "Find this object's model", () => attempt(() => findModel(cluster))),
  ];
  const edits = ({ photos }) => [
    ["pen", "Rename", () => edit.rename(plan)],
    plan.cover_chosen && [
      "star",
      "Choose the cover automatically",
      () => edit.setCover(plan, null),
    ],
    ["pin", "Pin on the map", () => edit.pinSite(plan)],
    ["merge", "Merge with another site", () => edit.merge(plan)],
    photos.length < plan.photos.length && [
      "split",
      `Split off these ${counted(photos.length, "photo")}`,
      () => edit.split(photos.map((photo) => photo.id)),
    ],
  ];
  const tools = photoTools(collection, edit, located?.file);

  const { element, onstep } = explorer({
    plan,
    pointBytes,
    photo: (id, side) => photoAddress(name, id, side),
    tiles: info.tiles,
    credit: info.tiles_credit,
    located: located && { ...located.answer, src: await displayUrl(located.file) },
    forgetLocated() {
      keep("located", null);
      refresh();
    },
    start: parameters,
    memory,
    back: backLink(link(["sites", name]), "Sites"),
    actions,
    menu: (cluster) =>
      menu(iconButton("more", edit ? "Edit or export" : "Export"), [
        ...(edit ? edits(cluster) : []),
        ["download", "Export", () => exportDialog(at, plan, signal)],
      ]),
    tools: (photo, viewer) =>
      tools({ ...photo, site: plan.id, placed: "center" in photo }, { ...viewer, site: plan }),
    signal,
  });
  return { title: plan.title, content: element, drop: finder.drop, onstep };
}

/** A new snapshot may have another frame and other clusters, so the photo is located again. */
async function locatedNow(collection, located, signal) {
  if (located.snapshot === collection.snapshot) return located;
  const again = await locate(collection, located.file, signal);
  keep("located", again);
  return again;
}

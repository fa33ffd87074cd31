// A site to explore: plan, 3D view and map, beside a panel. The app and a shared page both use it.

import { fill, h } from "../dom.js";
import { lightbox, listOf } from "../photo/lightbox.js";
import { amend } from "../state.js";
import { scaled, sum } from "../vectors.js";
import { segmented } from "../widgets.js";
import { Cloud } from "./cloud.js";
import { orbitView } from "./orbit.js";
import { sitePanel } from "./panel.js";
import { planView } from "./plan.js";
import { buildTree, clusterAt, isWithin, keyOf } from "./tree.js";

const CHANGED =
  "The site has changed since this link was made. These photos are the closest match.";
const NO_CLUSTER = "The group of photos in this link is not in this site, so all of it is shown.";
const NO_PHOTO = "The photo in this link is not in this site.";

/**
 * `given` has the `plan`, its `pointBytes`, `photo(id, side)` for addresses, the address's
 * parameters as `start`, and a `signal`. It may have `tiles` and their `credit`; a `located` photo
 * and `forgetLocated`; a `memory` in which the views note where they stand; a `back` link;
 * `actions(cluster)` and `menu(cluster)` for the panel; and `tools` for a large photo.
 */
export function explorer(given) {
  const { plan, start } = given;
  const [layers, cloud] = [buildTree(plan), new Cloud(given.pointBytes)];
  const views = { plan: "Plan", orbit: "3D", ...(plan.origin && { map: "Map" }) };
  const site = { memory: {}, ...given, layers, cloud, choose, open, pointing };
  site.core = coreOf(plan, cloud);
  site.focus = layers[0][0];
  if (given.located) {
    const { on_plan: camera, clusters, src } = given.located;
    site.focus = layers.at(-2)[clusters.at(-2)] ?? site.focus;
    site.located = { ...given.located, photo: { ...camera, id: "yours", src } };
  }
  if (start.cluster) {
    const { cluster, isSame } = clusterAt(plan, start.cluster);
    site.focus = cluster ?? layers[0][0];
    site.notice = !isSame && (cluster ? CHANGED : NO_CLUSTER);
    amend({ cluster: keyOf(site.focus) });
  }
  const photoWithId = (id) =>
    [site.located?.photo, ...plan.photos, ...(plan.unposed ?? [])].find((one) => one?.id === id);
  if ([start.photo, start.at].some((id) => id && !photoWithId(id))) {
    site.notice = NO_PHOTO;
    amend({ photo: null, at: null });
  }
  // `at` marks where one photo was taken.
  const marked = start.at && photoWithId(start.at);
  site.marked = marked?.center ? marked : plan.photos[marked?.nearest];
  if (site.marked && !start.cluster) site.focus = site.marked.clusters.at(-2);
  const [above, orbit] = [planView(site), orbitView(site)];
  const panel = h("aside.panel", { tabindex: -1, "aria-label": "Photos" }, sitePanel(site));

  function choose(cluster) {
    if (cluster.photos.length === 1) return open(cluster.photo);
    const hadFocus = panel.contains(document.activeElement);
    Object.assign(site, { focus: cluster, pointed: null, notice: null });
    fill(panel, sitePanel(site));
    if (hadFocus) panel.querySelector("[aria-current]").focus({ preventScroll: true });
    amend({ cluster: keyOf(cluster) });
    above.follow();
    orbit.redraw();
  }
  /** Listeners that highlight a cluster's cameras while the mouse is over its pin or tile. */
  function pointing(cluster) {
    const point = (pointed) => (event) => {
      site.pointed = event.pointerType === "mouse" ? pointed : null;
      above.redraw();
      orbit.redraw();
    };
    return { onpointerenter: point(cluster), onpointerleave: point(null) };
  }
  function open(photo) {
    const among = !photo.clusters
      ? [photo]
      : (isWithin(photo, site.focus) ? site.focus : layers[0][0]).photos;
    lightbox(listOf(among), among.indexOf(photo), site);
  }
  function show(view) {
    above.element.hidden = view === "orbit";
    orbit.element.hidden = view !== "orbit";
    above.setOnEarth(view === "map");
    amend({ view: view !== "plan" && view });
  }
  function onstep({ photo = "" }) {
    if (photo && photoWithId(photo)) open(photoWithId(photo));
  }

  const view = Object.hasOwn(views, start.view) ? start.view : "plan";
  show(view);
  onstep(start);
  const switcher = h(".view-switch", segmented("View", views, view, show));
  const stage = h(".explorer-stage", switcher, above.element, orbit.element);
  return { element: h(".explorer", stage, panel), onstep };
}

/**
 * The points that a first view must hold: most of the cloud, and the cameras near it. A few
 * photos from afar would otherwise shrink what they all show to a speck.
 */
function coreOf(plan, cloud) {
  const [box, centers] = [cloud.box(0.05), plan.photos.map((photo) => photo.center)];
  if (!box.length) return centers;
  const away = scaled(sum(...box), -0.5);
  const reach = (point) => Math.hypot(...sum(point, away));
  const median = Float64Array.from(centers, reach).sort()[centers.length >> 1];
  const limit = Math.max(1.25 * median, 1.5 * reach(box[0]));
  // Leaving out cameras that are only a little further, as at the start of a walk, gains little.
  if (centers.every((center) => reach(center) <= 1.5 * limit)) return [...box, ...centers];
  return [...box, ...centers.filter((center) => reach(center) <= limit)];
}

// A site to explore: plan, 3D view and map, beside a panel. The app and a shared page both use it.

import { fill, h } from "../dom.js";
import { segmented } from "../widgets.js";
import { Cloud } from "./cloud.js";
import { lightbox } from "./lightbox.js";
import { orbitView } from "./orbit.js";
import { sitePanel } from "./panel.js";
import { planView } from "./plan.js";
import { buildTree, isWithin } from "./tree.js";

/**
 * `given` has the `plan`, its `pointBytes`, `photo(id, side)` for addresses and a `signal`; and
 * perhaps `tiles`, a `located` photo, the `start` state, `onstate`, a `back` link and `actions`.
 */
export function explorer(given) {
  const { plan, start = {} } = given;
  const layers = buildTree(plan);
  const views = { plan: "Plan", orbit: "3D", ...(plan.origin && { map: "Map" }) };
  const state = {
    view: Object.hasOwn(views, start.view) ? start.view : "plan",
    cluster: start.cluster,
  };
  const site = { ...given, layers, cloud: new Cloud(given.pointBytes), choose, open, pointing };
  const [layer, index] = (start.cluster ?? "").split(".").map(Number);
  site.focus = layers[layer]?.[index] ?? layers[0][0];
  if (given.located) {
    const { on_plan: camera, clusters, src } = given.located;
    site.focus = layers.at(-2)[clusters.at(-2)] ?? site.focus;
    site.located = { ...given.located, photo: { ...camera, src } };
  }
  const [above, orbit] = [planView(site), orbitView(site)];
  const panel = h("aside.panel", { tabindex: -1, "aria-label": "Photos" }, sitePanel(site));

  function note(change) {
    Object.assign(state, change);
    given.onstate?.({ ...state, view: state.view !== "plan" && state.view });
  }
  function choose(cluster) {
    if (cluster.photos.length === 1) return open(cluster.photo);
    const hadFocus = panel.contains(document.activeElement);
    [site.focus, site.pointed] = [cluster, null];
    fill(panel, sitePanel(site));
    if (hadFocus) panel.querySelector("[aria-current]").focus({ preventScroll: true });
    note({ cluster: cluster.parent && `${cluster.layer}.${cluster.index}` });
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
    lightbox(among, photo, site, (shown) => note({ photo: shown?.id }));
  }
  function show(view) {
    above.element.hidden = view === "orbit";
    orbit.element.hidden = view !== "orbit";
    above.setOnEarth(view === "map");
    note({ view });
  }

  show(state.view);
  const asked = plan.photos.find((photo) => photo.id === start.photo);
  if (asked) open(asked);
  const switcher = h(".view-switch", segmented("View", views, state.view, show));
  return h(".explorer", h(".explorer-stage", switcher, above.element, orbit.element), panel);
}

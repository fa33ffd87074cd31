// One site of the store, in the explorer.

import { get, getBytes, link, photoAddress } from "../api.js";
import { pickCollection } from "../collections.js";
import { h } from "../dom.js";
import { siteTitle } from "../format.js";
import { icon } from "../icons.js";
import { explorer } from "../site/explorer.js";
import { locator, takeLocated } from "../site/locate.js";
import { remember } from "../state.js";

export async function sitePage({ info, collection, id, parameters, signal }) {
  pickCollection(info, "photos", collection);
  const at = ["photos", collection, "sites", id];
  const [plan, pointBytes] = await Promise.all([
    get([...at, "plan"], {}, signal),
    getBytes([...at, "points"], signal),
  ]);
  const meshes = pickCollection(info, "meshes");
  const locate = locator(info, collection, signal);
  const findModel = ({ layer, index }) =>
    h(
      "a.button",
      {
        href: link(["search", meshes.name], {
          photos: collection,
          site: plan.id,
          layer,
          cluster: index,
        }),
      },
      icon("cube"),
      "Find this object's model",
    );
  const content = explorer({
    plan,
    pointBytes,
    photo: (id, side) => photoAddress(collection, id, side),
    tiles: info.tiles,
    credit: info.tiles_credit,
    located: takeLocated(),
    start: parameters,
    onstate: (state) => remember(["sites", collection, id], state),
    back: h("a.back", { href: link(["sites", collection]) }, icon("left"), "Sites"),
    actions: (cluster) => [meshes && findModel(cluster), locate.button()],
    signal,
  });
  return { title: siteTitle(plan), content, drop: locate.drop };
}

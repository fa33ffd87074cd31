// Beside the plan: the cluster in focus, the way back up, and what it splits into.

import { h } from "../dom.js";
import { coordinates, counted, fileName, number, sentence } from "../format.js";
import { icon } from "../icons.js";
import { iconButton, picture } from "../widgets.js";
import { ancestry, isWithin, partsOf } from "./tree.js";

const MAX_FAULTS = 50;

export function sitePanel(site) {
  const { plan, focus, located } = site;
  // A site counts every file, and the list of photos shows identical files once.
  const copies = plan.photos.length - new Set(plan.photos.map(({ id }) => id)).size;
  const ofThem = copies ? ` (${number(copies)} ${copies > 1 ? "are copies" : "is a copy"})` : "";
  const summary = [counted(plan.photos.length, "photo") + ofThem, counted(plan.points, "point")];
  const steps = ancestry(focus).filter(
    (cluster) => cluster.photos.length !== cluster.parent?.photos.length,
  );
  const crumb = (cluster) =>
    h(
      "button",
      {
        type: "button",
        "aria-current": cluster === steps.at(-1) && "location",
        onclick: () => site.choose(cluster),
      },
      cluster.parent ? counted(cluster.photos.length, "photo") : "Whole site",
    );
  const remark = (classes, photo, title, text) =>
    h(
      `button.remark${classes}`,
      { type: "button", onclick: () => site.open(photo) },
      picture(photo.src ?? site.photo(photo.id, 160)),
      h("span", h("strong", title), h("span", text)),
    );
  const faulty = focus.photos.filter((photo) => photo.geotag_fault).slice(0, MAX_FAULTS);
  const doubtful = focus.photos.filter((photo) => photo.doubt);
  const unposed = (plan.unposed ?? []).filter(({ nearest }) =>
    isWithin(plan.photos[nearest], focus),
  );
  const parts = partsOf(focus);
  return [
    h(
      "header",
      site.back,
      h(".panel-title", h("h1", plan.title), site.menu?.(focus)),
      h("p.muted", summary.join(" · ")),
      plan.position && h("p.muted", coordinates(plan.position), plan.pinned && " · pinned"),
    ),
    site.notice && h("p.site-notice", { role: "alert" }, icon("warning"), site.notice),
    located &&
      h(
        ".located",
        remark(
          ".is-found",
          located.photo,
          located.photo.doubt ? "Your photo may have been taken here" : "Your photo was taken here",
          located.photo.position
            ? coordinates(located.photo.position)
            : `Nearest to ${fileName(located.nearest)}`,
        ),
        iconButton("close", "Forget your photo", site.forgetLocated),
      ),
    site.actions && h(".panel-actions", site.actions(focus)),
    h(
      "nav.crumbs",
      { "aria-label": "Clusters" },
      steps.map((cluster, i) => [i && icon("right"), crumb(cluster)]),
    ),
    h(
      ".tiles",
      (parts.length ? parts : [focus]).map((cluster) => tile(site, cluster)),
    ),
    faulty.map((photo) =>
      remark(".is-fault", photo, fileName(photo.name), sentence(photo.geotag_fault)),
    ),
    doubtful.length > 0 &&
      h("p.muted", `${counted(doubtful.length, "pose")} doubtful, drawn hollow`),
    unposed
      .slice(0, MAX_FAULTS)
      .map((photo) => remark("", photo, fileName(photo.name), "Shows this place, but has no pose")),
  ];
}

function tile(site, cluster) {
  const { photo, photos } = cluster;
  const element = h(
    "button.tile",
    {
      type: "button",
      title: photo.name,
      onclick: () => site.choose(cluster),
      ...site.pointing(cluster),
    },
    h(
      "span.tile-picture",
      picture(site.photo(photo.id)),
      photos.length > 1 && h("span.count", number(photos.length)),
    ),
    h("strong", photos.length > 1 ? counted(photos.length, "photo") : fileName(photo.name)),
    photo.credit && h("span.credit", `Photo: ${photo.credit}`),
  );
  element.style.setProperty("--colour", cluster.colour);
  return element;
}

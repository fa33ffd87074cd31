// The app's start, and its pages by address.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { acceptDrops } from "./drops.js";
import { modelPage } from "./pages/model.js";
import { modelsPage } from "./pages/models.js";
import { runsPage } from "./pages/runs.js";
import { searchPage } from "./pages/search.js";
import { signInPage } from "./pages/sign-in.js";
import { sitePage } from "./pages/site.js";
import { sitesPage } from "./pages/sites.js";
import { shell } from "./shell.js";
import { emptyState, errorState } from "./widgets.js";

// By section, then by how many parts follow it: none or a collection, or also an id.
const PAGES = {
  search: [searchPage],
  models: [modelsPage, modelPage],
  sites: [sitesPage, sitePage],
  runs: [runsPage],
};

const main = h("main", { tabindex: -1 });
const frame = shell(main);
const drops = acceptDrops();
let leaving = new AbortController();

async function pageAt(hash, signal) {
  const session = await get(["session"], {}, signal);
  frame.showSession(session);
  if (!session.signed_in) return signInPage(show);
  const info = await get(["info"], {}, signal);
  const [path, search] = hash.replace(/^#\/?/, "").split("?");
  const [named, collection, id] = path.split("/").map(decodeURIComponent);
  const kinds = info.collections.map(({ kind }) => kind);
  const section =
    named || (kinds.includes("photos") && !kinds.includes("meshes") ? "sites" : "search");
  frame.showSection(section);
  const page = Object.hasOwn(PAGES, section) && PAGES[section][+Boolean(id)];
  if (!page)
    return {
      title: "Not found",
      content: emptyState("search", "There is no such page", "Check the address."),
    };
  return page({
    info,
    collection,
    id,
    parameters: Object.fromEntries(new URLSearchParams(search)),
    signal,
  });
}

/** A page is `{ title, content, drop?: { hint, take(files) } }`. */
async function show() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const scrolled = history.state?.scrolled ?? 0;
  document.body.classList.add("is-loading");
  const page = await pageAt(location.hash, signal).catch((error) => ({
    title: "Error",
    content:
      error.code === "not_found"
        ? errorState("That is not here", error)
        : errorState("The page did not load", error, show),
  }));
  if (signal.aborted) return;
  document.body.classList.remove("is-loading");
  document.title = `${page.title} · Veduta`;
  drops.target = page.drop;
  const isFirst = !main.firstChild;
  fill(main, page.content);
  (main.querySelector("[autofocus]") ?? (isFirst ? null : main))?.focus({ preventScroll: true });
  scrollTo(0, scrolled);
}

history.scrollRestoration = "manual";
addEventListener("click", () => history.replaceState({ scrolled: scrollY }, ""), true);
addEventListener("hashchange", show);
show();

// The app's sections, by the first part of an address: `#/SECTION/COLLECTION/ID?PARAMETERS`.
//
// `pages` has the page for an address without an id, then the one for an address with one.
// `label` and `icon` give a section a tab; the phone's bar has room for six. One without a tab
// names the tab that it is `under`. Its pages are drawn again when a collection of the kind that
// it `follows` gets a new snapshot or annotation.
//
// A page is an async function of `{ info, collection, id, parameters, kept, signal }`. The signal
// is aborted when the page is replaced. It may throw `notFound(…)`. It returns:
//   title, content
//   drop: { hint, take(files, entries) }   to accept what is dropped or pasted
//   onstep(parameters)            if it uses `step` of state.js
//   onchange(info)                to follow the store by itself, without being drawn again

import { duplicatesPage } from "./pages/duplicates.js";
import { libraryPage } from "./pages/library.js";
import { modelPage } from "./pages/model.js";
import { modelsPage } from "./pages/models.js";
import { photosPage } from "./pages/photos.js";
import { runsPage } from "./pages/runs.js";
import { searchPage } from "./pages/search.js";
import { sitePage } from "./pages/site.js";
import { sitesPage } from "./pages/sites.js";

/** @type {Record<string, { pages: Function[], label?: string, icon?: string, under?: string, follows?: string }>} */
export const SECTIONS = {
  search: { label: "Search", icon: "search", follows: "meshes", pages: [searchPage] },

  models: { label: "Models", icon: "cube", follows: "meshes", pages: [modelsPage, modelPage] },
  duplicates: { under: "models", follows: "meshes", pages: [duplicatesPage] },

  photos: { label: "Photos", icon: "picture", follows: "photos", pages: [photosPage] },

  sites: { label: "Sites", icon: "pin", follows: "photos", pages: [sitesPage, sitePage] },

  library: { label: "Library", icon: "library", pages: [libraryPage] },

  runs: { label: "Runs", icon: "pulse", pages: [runsPage] },
};

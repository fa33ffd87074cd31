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

// A page's modules are fetched when it is first opened, which halves the requests at the start.
const duplicatesPage = async (given) =>
  (await import("./pages/duplicates.js")).duplicatesPage(given);
const libraryPage = async (given) => (await import("./pages/library.js")).libraryPage(given);
const modelPage = async (given) => (await import("./pages/model.js")).modelPage(given);
const modelsPage = async (given) => (await import("./pages/models.js")).modelsPage(given);
const photosPage = async (given) => (await import("./pages/photos.js")).photosPage(given);
const runsPage = async (given) => (await import("./pages/runs.js")).runsPage(given);
const searchPage = async (given) => (await import("./pages/search.js")).searchPage(given);
const sitePage = async (given) => (await import("./pages/site.js")).sitePage(given);
const sitesPage = async (given) => (await import("./pages/sites.js")).sitesPage(given);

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

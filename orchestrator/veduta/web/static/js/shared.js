// The start of a site's static page, which carries its own data.

import { fill, h } from "./dom.js";
import { explorer } from "./site/explorer.js";
import { readAddress } from "./state.js";

const { plan, points, pictures } = JSON.parse(document.getElementById("site").textContent);
const pointBytes = Uint8Array.from(atob(points), (letter) => letter.charCodeAt(0)).buffer;
const signal = new AbortController().signal;
const start = readAddress().parameters;
const { element, onstep } = explorer({
  plan,
  pointBytes,
  photo: (id) => pictures[id],
  start,
  signal,
});
addEventListener("popstate", () => onstep(readAddress().parameters));
fill(document.body, h("main.is-shared", element));

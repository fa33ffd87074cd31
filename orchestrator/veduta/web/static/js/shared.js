// The start of a site's static page, which carries its own data.

import { fill, h } from "./dom.js";
import { explorer } from "./site/explorer.js";

const { plan, points, pictures } = JSON.parse(document.getElementById("site").textContent);
const pointBytes = Uint8Array.from(atob(points), (letter) => letter.charCodeAt(0)).buffer;
const signal = new AbortController().signal;
fill(
  document.body,
  h("main.is-shared", explorer({ plan, pointBytes, photo: (id) => pictures[id], signal })),
);

// Downloads that explain a failure. A plain link would save the error as a file, or fail in silence.

import { request } from "../api.js";
import { h } from "../dom.js";
import { attempt } from "../toast.js";

/** Ask for the reply's head, and only then let the browser stream the file to disk. */
export async function checkedDownload(href) {
  const check = new AbortController();
  await request(href, { signal: check.signal });
  check.abort();
  h("a", { href, download: true }).click();
}

export const download = (href) => attempt(() => checkedDownload(href));

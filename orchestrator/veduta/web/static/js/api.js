// The HTTP client. Addresses are relative, so that it works under a proxy's prefix.

function withQuery(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value || value === 0);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

const joined = (parts) => parts.map(encodeURIComponent).join("/");

export const address = (parts, parameters = {}) => withQuery(`api/v1/${joined(parts)}`, parameters);

/** The address of a page of the app. */
export const link = (parts, parameters = {}) => withQuery(`#/${joined(parts)}`, parameters);

/** Note the page's state in its address, without adding to the history. */
export const remember = (parts, parameters) =>
  history.replaceState(history.state, "", link(parts, parameters));

export async function request(url, options) {
  let reply;
  try {
    reply = await fetch(url, options);
  } catch (error) {
    throw error.name === "AbortError"
      ? error
      : new Error("The service does not answer. Is `veduta serve` still running?");
  }
  if (reply.ok) return reply;
  const fault = (await reply.json().catch(() => null))?.error;
  throw Object.assign(new Error(fault?.message ?? `The service answered ${reply.status}.`), {
    code: fault?.code,
  });
}

export const get = async (parts, parameters, signal) =>
  (await request(address(parts, parameters), { signal })).json();

export const getBytes = async (parts, signal) =>
  (await request(address(parts), { signal })).arrayBuffer();

/** Send a form, given as pairs of name and value. Empty values are left out. */
export function post(parts, fields, signal) {
  const body = new FormData();
  for (const [name, value] of fields) if (value) body.append(name, value);
  return request(address(parts), { method: "POST", body, signal });
}

export const photoAddress = (collection, id, side) =>
  address(["photos", collection, "pictures", id], { side });

/** An address from which an `img` can show a file, also one that this browser cannot decode. */
export async function displayUrl(file) {
  const probe = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  try {
    await new Promise((onload, onerror) => Object.assign(probe, { onload, onerror }));
    return probe.src;
  } catch {
    URL.revokeObjectURL(probe.src);
    return URL.createObjectURL(await (await post(["preview"], [["image", file]])).blob());
  }
}

export function checkSize(files, info) {
  const megabytes = (bytes) => `${+(bytes / 2 ** 20).toFixed(1)} MB`;
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  if (bytes > info.max_upload_bytes) {
    const limit = megabytes(info.max_upload_bytes);
    throw new Error(
      `That is ${megabytes(bytes)}, past the limit of ${limit}. \`VEDUTA_MAX_UPLOAD_BYTES\` raises it.`,
    );
  }
}

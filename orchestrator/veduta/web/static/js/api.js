// The HTTP client. Addresses are relative, so that it works under a proxy's prefix.

function withQuery(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value || value === 0);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

const joined = (parts) => parts.map(encodeURIComponent).join("/");

export const address = (parts, parameters = {}) => withQuery(`api/v1/${joined(parts)}`, parameters);

/** The address of a page of the app. */
export const link = (parts, parameters = {}) => withQuery(`#/${joined(parts)}`, parameters);

/** For a page to throw when its address names something that does not exist. */
export const notFound = (message) => Object.assign(new Error(message), { code: "not_found" });

/**
 * `fetch`, but a failure throws an error with a `message` for the user and the service's `code`,
 * or "unreachable". It `isRefusal` if the same request would fail again. A lost session brings
 * up the sign-in page.
 */
export async function request(url, options) {
  let reply;
  try {
    reply = await fetch(url, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw unreachable();
  }
  if (reply.ok) return reply;
  throw failure(reply.status, await reply.json().catch(() => null));
}

export const unreachable = () =>
  Object.assign(new Error("The service does not answer."), { code: "unreachable" });

/** The error for a reply that is not a success. */
export function failure(status, body) {
  if (status === 401) dispatchEvent(new Event("signedout"));
  return Object.assign(new Error(body?.error?.message ?? `The service answered ${status}.`), {
    code: body?.error?.code,
    isRefusal: status < 500,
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

/** Send JSON, or nothing, and return the reply's JSON, if it has any. */
export async function send(method, parts, body, signal) {
  const headers = { "Content-Type": "application/json" };
  const reply = await request(address(parts), {
    method,
    headers,
    body: JSON.stringify(body),
    signal,
  });
  return reply.status === 204 ? null : reply.json();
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

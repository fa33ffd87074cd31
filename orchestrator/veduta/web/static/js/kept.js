// The values that visits keep, in IndexedDB. Where a browser refuses that, they last until a reload.

const LIFETIME_MS = 24 * 3600 * 1000;
const MAX_VISITS_IN_MEMORY = 20;

/** By visit. Writes land here at once, so a read never has to wait for one. */
const recent = new Map();

const outcome = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

let database = null;

async function withValues(mode, use) {
  try {
    database ??= outcome(
      Object.assign(indexedDB.open("veduta"), {
        onupgradeneeded: ({ target }) =>
          target.result.createObjectStore("kept", { keyPath: ["visit", "name"] }),
      }),
    );
    return await outcome(use((await database).transaction("kept", mode).objectStore("kept")));
  } catch (error) {
    console.warn("This page's state will not outlast a reload.", error);
  }
}

function hold(visit, values) {
  recent.delete(visit);
  recent.set(visit, values);
  if (recent.size > MAX_VISITS_IN_MEMORY) recent.delete(recent.keys().next().value);
  return values;
}

export async function readKept(visit) {
  if (recent.has(visit)) return { ...recent.get(visit) };
  const range = IDBKeyRange.bound([visit], [visit, []]);
  const rows = (await withValues("readonly", (values) => values.getAll(range))) ?? [];
  return { ...hold(visit, Object.fromEntries(rows.map(({ name, value }) => [name, value]))) };
}

export function writeKept(visit, name, value) {
  hold(visit, { ...recent.get(visit), [name]: value });
  return withValues("readwrite", (values) => values.put({ visit, name, value }));
}

/** A visit's id is the time at which it began. */
const forgetBefore = (time) =>
  withValues("readwrite", (values) => values.delete(IDBKeyRange.upperBound([time])));

export const forgetOldVisits = () => forgetBefore(Date.now() - LIFETIME_MS);

/** For signing out: the next user of this browser must not find this one's queries. */
export function forgetAllVisits() {
  recent.clear();
  sessionStorage.clear();
  return forgetBefore(Infinity);
}

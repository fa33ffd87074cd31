// Sending files to a collection. A transfer goes on while the user looks at other pages.

import { address, failure, send, unreachable } from "../api.js";
import { toast } from "../toast.js";

const IN_PARALLEL = 3;

/** Those under way, and those that ended with failures. "change" is dispatched on `transferEvents`. */
export const transfers = new Set();
export const transferEvents = new EventTarget();
const changed = () => transferEvents.dispatchEvent(new Event("change"));

addEventListener("beforeunload", (event) => {
  if ([...transfers].some((transfer) => transfer.isActive)) event.preventDefault();
});

/** Unlike `fetch`, XMLHttpRequest reports how much it has sent. */
const put = (url, file, signal, onsent) =>
  new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    signal.addEventListener("abort", abort);
    request.upload.onprogress = ({ loaded }) => onsent(loaded);
    request.onloadend = () => {
      signal.removeEventListener("abort", abort);
      if (!request.status) reject(unreachable());
      else if (request.status < 300) resolve(request.response);
      else reject(failure(request.status, request.response));
    };
    request.responseType = "json";
    request.open("PUT", url);
    request.send(file);
  });

export class Transfer {
  id = Math.random();
  isActive = false;
  /** `{ path, reason }` for each file that the last try could not send. */
  failures = [];
  #stop = new AbortController();
  #bytesSent = new Map();

  /** `files` are `{ path, file }`. `target` is what `targetFields` reads. */
  constructor(title, files, target) {
    this.title = title;
    this.target = target;
    this.left = new Set(files);
    this.count = files.length;
    this.bytes = files.reduce((sum, { file }) => sum + file.size, 0);
  }

  get sent() {
    return [...this.#bytesSent.values()].reduce((sum, bytes) => sum + bytes, 0);
  }

  /** Send the files that are left, and start a run for all that have arrived. */
  async start() {
    [this.isActive, this.failures] = [true, []];
    transfers.add(this);
    changed();
    const queue = [...this.left].values();
    await Promise.all(Array.from({ length: IN_PARALLEL }, () => this.#sendAll(queue)));
    const { collection, ...request } = this.target;
    if (this.left.size < this.count)
      await send("POST", ["collections", collection, "runs"], { ...request, uploads: true }).catch(
        (error) => this.failures.push({ path: this.title, reason: error.message }),
      );
    this.isActive = false;
    if (this.failures.length) toast(`Not all of ${this.title} was uploaded. The Library says why.`);
    else transfers.delete(this);
    changed();
  }

  /** Files that have arrived stay. */
  cancel() {
    this.#stop.abort();
    transfers.delete(this);
    changed();
  }

  async #sendAll(queue) {
    const [{ collection, kind }, { signal }] = [this.target, this.#stop];
    for (const one of queue) {
      if (signal.aborted) return;
      const parts = ["collections", collection, "uploads", ...one.path.split("/")];
      const onsent = (bytes) => this.#bytesSent.set(one, bytes);
      try {
        await put(address(parts, { kind, run: "false" }), one.file, signal, onsent);
        onsent(one.file.size);
        this.left.delete(one);
      } catch (error) {
        onsent(0);
        if (!signal.aborted) this.failures.push({ path: one.path, reason: error.message });
      }
    }
  }
}

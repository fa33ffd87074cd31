// Noticing that the store has changed, and whether the page can be drawn again just now.

import { get } from "./api.js";

const POLL_MS = 2500;
const TIMEOUT_MS = 15_000;
const QUIET_MS = 1500;

/** While the tab is visible and `isWanted()`, call `oninfo(info)` and `onconnection(isUp)`. */
export async function pollInfo(isWanted, oninfo, onconnection) {
  let wake = null;
  document.addEventListener("visibilitychange", () => wake?.());
  for (;;) {
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, POLL_MS);
    });
    if (document.hidden || !isWanted()) continue;
    const info = await get(["info"], {}, AbortSignal.timeout(TIMEOUT_MS)).catch((error) => error);
    onconnection(info.code !== "unreachable");
    if (!(info instanceof Error)) oninfo(info);
  }
}

let [lastUse, isPressed] = [-Infinity, false];
for (const type of ["pointerdown", "pointerup", "pointercancel", "keydown", "wheel", "input"]) {
  const note = (event) => {
    lastUse = performance.now();
    if (event instanceof PointerEvent) isPressed = type === "pointerdown";
  };
  addEventListener(type, note, { capture: true, passive: true });
}

/**
 * Drawing the page again would interrupt a drag, a dialog, a menu or unsaved text.
 * A page marks any other such state with the attribute `data-busy`.
 */
export function isUserBusy() {
  const field = document.activeElement;
  const hasDraft =
    (field instanceof HTMLTextAreaElement || field instanceof HTMLInputElement) &&
    field.type !== "search" &&
    field.value !== field.defaultValue;
  return Boolean(
    isPressed ||
      hasDraft ||
      performance.now() - lastUse < QUIET_MS ||
      document.querySelector("dialog[open], :popover-open, [data-busy]"),
  );
}

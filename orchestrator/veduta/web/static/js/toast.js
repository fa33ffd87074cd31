// Short messages at the foot of the window, above the phone's tab bar and any open dialog.

import { h } from "./dom.js";
import { sentence } from "./format.js";
import { button, iconButton, prose } from "./widgets.js";

const SHOWN_MS = 5000;
const SHOWN_WITH_ACTION_MS = 12_000;

/**
 * Show `text` in place of the last toast. `action` is `{ label, run }`, such as Undo.
 * @param {string} text
 * @param {{ label: string, run: () => unknown }} [action]
 */
export function toast(text, action) {
  document.querySelector(".toast")?.remove();
  const act = () => {
    element.remove();
    action.run();
  };
  const element = h(
    ".toast",
    { role: "status" },
    h("span", prose(sentence(text))),
    action && button("", action.label, act, ".small"),
    iconButton("close", "Dismiss", () => element.remove()),
  );
  // All that is outside a modal dialog is covered and inert.
  const place = () => {
    const dialog = [...document.querySelectorAll("dialog[open]")].at(-1);
    dialog?.addEventListener("close", () => element.parentNode === dialog && place());
    (dialog ?? document.body).append(element);
  };
  place();
  setTimeout(() => element.remove(), action ? SHOWN_WITH_ACTION_MS : SHOWN_MS);
}

/** Run an action of the user's. If it fails, a toast gives the reason and offers to try again. */
export async function attempt(work) {
  try {
    return await work();
  } catch (error) {
    if (error.name === "AbortError") return;
    const retry = { label: "Try again", run: () => attempt(work) };
    toast(error.message, error.isRefusal ? undefined : retry);
  }
}

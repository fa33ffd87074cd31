// Short messages at the foot of the window, above the phone's tab bar and any open dialog.

import { h } from "./dom.js";
import { sentence } from "./format.js";
import { button, iconButton, prose } from "./widgets.js";

/**
 * Show `text` in place of the last toast. `action` is `{ label, run }`, such as Undo.
 * @param {string} text
 * @param {{ label: string, run: () => unknown }} [action]
 */
export function toast(text, action, seconds = action ? 12 : 5) {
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
  raiseToast(element);
  setTimeout(() => element.remove(), 1000 * seconds);
}

/** Put the toast in the topmost dialog, since all that is outside that is covered and inert. */
export function raiseToast(element = document.querySelector(".toast")) {
  const host = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;
  if (element && element.parentNode !== host) host.append(element);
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

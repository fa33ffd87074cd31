// Modal dialogs, and menus that drop from a button.

import { fill, h } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";
import { raiseToast } from "./toast.js";
import { button, prose } from "./widgets.js";

/** Open a `dialog`. It is removed when it closes, as it does when `signal` is aborted. */
export function openModal(dialog, signal) {
  dialog.addEventListener("close", () => {
    raiseToast();
    dialog.remove();
  });
  signal.addEventListener("abort", () => dialog.close());
  document.body.appendChild(dialog).showModal();
  raiseToast();
  return dialog;
}

/**
 * Ask for something. `onsubmit(values)` gets the named fields of `body`. The dialog closes when that
 * has succeeded, and otherwise shows the reason, ready for another try. Without it there is only
 * a Close button.
 * @param {{ title: string, body: any, signal: AbortSignal, action?: string, classes?: string,
 *   onsubmit?: (values: Record<string, any>) => unknown }} options
 */
export function formDialog({ title, body, signal, action = "Save", classes = "", onsubmit }) {
  const fault = h("p.fault", { role: "alert" });
  const submit = onsubmit && h("button.button.primary", action);
  async function send(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await onsubmit(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      fill(fault, prose(sentence(error.message)));
    }
    submit.disabled = false;
  }
  const cancel = button("", onsubmit ? "Cancel" : "Close", () => dialog.close());
  const dialog = h(
    `dialog.sheet.form-sheet${classes}`,
    { "aria-label": title },
    h("form", { onsubmit: send }, h("h2", title), body, fault, h(".sheet-actions", cancel, submit)),
  );
  return openModal(dialog, signal);
}

/** Make `trigger`, a button, open a menu of `[iconName, label, onclick]`. False ones are left out. */
export function menu(trigger, items) {
  const entry = ([name, label, onclick]) => {
    const choose = () => {
      list.hidePopover();
      onclick();
    };
    return h("button", { type: "button", onclick: choose }, icon(name), label);
  };
  const list = h(".menu", { popover: "auto" }, items.filter(Boolean).map(entry));
  list.addEventListener("beforetoggle", () => {
    const { top, right, bottom } = trigger.getBoundingClientRect();
    const [above, below] = [`${innerHeight - top + 6}px`, `${bottom + 6}px`];
    const fromRight = `${document.documentElement.clientWidth - Math.max(right, 248)}px`;
    list.style.inset =
      top > innerHeight / 2 ? `auto ${fromRight} ${above} auto` : `${below} ${fromRight} auto auto`;
  });
  trigger.popoverTargetElement = list;
  return [trigger, list];
}

// Finding where a dropped photo was taken, and going there.

import { checkSize, link, post } from "../api.js";
import { openModal } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { sentence } from "../format.js";
import { go } from "../state.js";
import { button, chooseFiles, emptyState, errorState } from "../widgets.js";

/** Ask where a photo was taken. The answer holds for the collection's present snapshot. */
export async function locate(collection, file, signal) {
  const reply = await post(["photos", collection.name, "locate"], [["image", file]], signal);
  return { file, snapshot: collection.snapshot, answer: await reply.json() };
}

export function locator(info, collection, signal) {
  async function take([file]) {
    const cancelled = new AbortController();
    const dialog = h("dialog.sheet", { "aria-label": "Locate a photo" });
    const show = (content, label) =>
      fill(
        dialog,
        content,
        button("", label, () => dialog.close()),
      );
    dialog.addEventListener("close", () => cancelled.abort());
    show(h(".empty", h(".spinner"), h("h2", "Looking for the place"), h("p", file.name)), "Cancel");
    openModal(dialog, signal);
    try {
      checkSize([file], info);
      const located = await locate(collection, file, cancelled.signal);
      const { answer } = located;
      if (!answer.found) {
        const title = answer.site
          ? `This shows ${answer.site_name ?? "one of these sites"}, but it cannot be placed`
          : "Not from any of these sites";
        const way =
          answer.site &&
          h(
            "a.button.primary",
            { href: link(["sites", collection.name, answer.site]) },
            "Open the site",
          );
        return show([emptyState("pin", title, `${sentence(answer.reason)}.`), way], "Close");
      }
      go(link(["sites", collection.name, answer.site]), { located });
    } catch (error) {
      const retry = () => {
        dialog.close();
        take([file]);
      };
      show(errorState("That photo could not be located", error, retry), "Close");
    }
  }
  return {
    drop: { hint: "Drop a photo to see where it was taken", take },
    button: (classes) =>
      button(
        "pin",
        "Locate a photo",
        () => chooseFiles({ accept: "image/*,.heic,.heif" }, take),
        classes,
      ),
  };
}

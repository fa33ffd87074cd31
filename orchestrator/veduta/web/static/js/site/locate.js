// Finding where a dropped photo was taken, and going there.

import { checkSize, displayUrl, link, post } from "../api.js";
import { fill, h } from "../dom.js";
import { sentence } from "../format.js";
import { button, chooseFiles, emptyState, errorState } from "../widgets.js";

let located = null;

/** Return the last answer once, for the site's page. */
export function takeLocated() {
  const answer = located;
  located = null;
  return answer;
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
    dialog.addEventListener("close", () => {
      cancelled.abort();
      dialog.remove();
    });
    signal.addEventListener("abort", () => dialog.close());
    show(h(".empty", h(".spinner"), h("h2", "Looking for the place"), h("p", file.name)), "Cancel");
    document.body.appendChild(dialog).showModal();
    try {
      checkSize([file], info);
      const answer = await (
        await post(["photos", collection, "locate"], [["image", file]], cancelled.signal)
      ).json();
      if (!answer.found) {
        const title = answer.site
          ? `This shows ${answer.site_name ?? "one of these sites"}, but it cannot be placed`
          : "Not from any of these sites";
        const way =
          answer.site &&
          h("a", { href: link(["sites", collection, answer.site]) }, "Open the site");
        return show([emptyState("pin", title, `${sentence(answer.reason)}.`), way], "Close");
      }
      located = { ...answer, src: await displayUrl(file) };
      location.hash = link(["sites", collection, answer.site], { located: Date.now() });
    } catch (error) {
      show(errorState("That photo could not be located", error), "Close");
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

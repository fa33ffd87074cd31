// One photo at a time, large. It is the address's `photo`, so Back closes it and a reload keeps it.

import { BOX_KEYS, boxInput, placeBox } from "../box.js";
import { openModal } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { coordinates, number, sentence, takenAt } from "../format.js";
import { icon } from "../icons.js";
import { amend, readAddress, step, stepBack } from "../state.js";
import { attempt } from "../toast.js";
import { button, iconButton, prose } from "../widgets.js";

const MIN_SWIPE_PX = 50;
const LARGE_SIDE = 1600;

/** Photos that are all at hand, in the form of a `pagedList`. */
export const listOf = (photos) => ({ total: photos.length, fetch: async (i) => photos[i] });

function addressWith(photo) {
  const { parts, parameters } = readAddress();
  return /** @type {const} */ ([parts, { ...parameters, photo }]);
}

/**
 * Show a list's photos, from index `first`. A photo has an `id` and a `name`, and perhaps its own
 * `src`, a `box` to mark, and what the caption shows. `given` has `photo(id, side)` for addresses
 * and a `signal`; and perhaps `tools(photo, { askForBox })` for buttons, and `onshow(index)`.
 */
export async function lightbox(list, first, given) {
  const { photo: addressOf, signal, tools, onshow } = given;
  let [at, touched] = [first, NaN];
  const [figure, bar] = [h("figure"), h(".lightbox-tools")];
  const dialog = h(
    "dialog.lightbox",
    { "aria-label": "Photo" },
    h(
      ".lightbox-bar",
      iconButton("close", "Close", () => dialog.close()),
      bar,
    ),
    figure,
    list.total > 1 && [
      iconButton("left", "Previous photo", () => move(-1), ".lightbox-previous"),
      iconButton("right", "Next photo", () => move(1), ".lightbox-next"),
    ],
  );

  function move(by) {
    const index = (at + by + list.total) % list.total;
    at = index;
    attempt(async () => {
      const photo = await list.fetch(index);
      if (index !== at || !dialog.open) return;
      amend({ photo: photo.id });
      draw(photo);
    });
  }

  function draw(photo) {
    const image = h("img", { alt: photo.name, draggable: "false" });
    const frame = h(".lightbox-frame", image, placeBox(h(".spot"), photo.box));
    image.onload = () =>
      frame.style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
    image.src = photo.src ?? addressOf(photo.id);
    if (!photo.src) {
      const onload = ({ target }) => (image.src = target.src);
      h("img", { src: addressOf(photo.id, LARGE_SIDE), onload });
    }
    const place = list.total > 1 && `${number(at + 1)} of ${number(list.total)}`;
    fill(figure, h(".lightbox-stage", frame), caption(photo, place));
    function askForBox(hint, action, onbox) {
      const cancel = () => {
        draw(photo);
        bar.querySelector("button")?.focus();
      };
      dialog.classList.add("is-boxing");
      fill(bar, boxPrompt(frame, { hint, action, onbox, cancel }));
    }
    dialog.classList.remove("is-boxing");
    fill(bar, tools?.(photo, { askForBox }));
    onshow?.(at);
  }

  /** While a box is being drawn, arrows and swipes belong to it. */
  const on = (type, listener) =>
    dialog.addEventListener(type, (event) => dialog.matches(".is-boxing") || listener(event));
  on("keydown", ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight") move(key === "ArrowLeft" ? -1 : 1);
  });
  on("touchstart", ({ touches }) => {
    touched = touches.length === 1 && visualViewport.scale === 1 ? touches[0].clientX : NaN;
  });
  on("touchend", ({ changedTouches: [{ clientX }] }) => {
    if (Math.abs(clientX - touched) > MIN_SWIPE_PX) move(Math.sign(touched - clientX));
    touched = NaN;
  });
  dialog.addEventListener("cancel", (event) => {
    if (!dialog.matches(".is-boxing")) return;
    event.preventDefault();
    move(0);
  });
  on("click", ({ target }) => target.matches(".lightbox-stage") && dialog.close());

  const photo = await list.fetch(first);
  if (signal.aborted || !photo) return;
  if (readAddress().parameters.photo !== photo.id) step(...addressWith(photo.id));
  const shown = new AbortController();
  const leave = () => {
    shown.abort();
    dialog.close();
  };
  addEventListener("popstate", leave, { signal: shown.signal });
  dialog.addEventListener("close", () => {
    if (!shown.signal.aborted && !signal.aborted) stepBack(...addressWith(null));
    shown.abort();
  });
  draw(photo);
  // The page's scroll bar is hidden meanwhile, and what is beneath must keep its width.
  const root = document.documentElement;
  if (!document.querySelector(".lightbox"))
    root.style.setProperty("--scroll-bar", `${innerWidth - root.clientWidth}px`);
  openModal(dialog, signal);
}

/** Let a box be drawn in `frame`, and return the controls for it. */
function boxPrompt(frame, { hint, action, onbox, cancel }) {
  let box = null;
  const outline = placeBox(h(".spot.is-drawn"), null);
  const label = `${hint}. ${BOX_KEYS}`;
  const area = h(".box-area", { tabindex: 0, role: "group", "aria-label": label }, outline);
  const confirm = Object.assign(
    button("", action, () => onbox(box), ".primary"),
    { disabled: true },
  );
  boxInput(area, {
    minSide: 0.015,
    current: () => box,
    draw: (shown) => placeBox(outline, shown),
    commit(made) {
      box = made;
      placeBox(outline, box);
      confirm.disabled = !box;
    },
  });
  frame.querySelector(".spot").replaceWith(area);
  area.focus();
  return [h("span.box-hint", hint), button("", "Cancel", cancel), confirm];
}

function caption(photo, place) {
  const details = [
    place,
    photo.path?.split("/").at(-2),
    photo.taken && takenAt(photo.taken),
    photo.position && coordinates(photo.position),
    ...(photo.tags ?? []),
  ];
  return h(
    "figcaption",
    h("strong", { title: photo.path }, photo.name),
    [photo.caption, photo.note].map((text) => text && h("p", text)),
    photo.credit && h("span.credit", `Photo: ${photo.credit}`),
    h("span", details.filter(Boolean).join(" · ")),
    [photo.geotag_fault, photo.doubt, photo.reason].map(
      (fault) => fault && h("span.lightbox-fault", icon("warning"), prose(sentence(fault))),
    ),
  );
}

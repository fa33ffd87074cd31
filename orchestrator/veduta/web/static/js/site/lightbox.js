// One photo at a time, large, with its credit.

import { fill, h } from "../dom.js";
import { coordinates, moment, number, sentence } from "../format.js";
import { icon } from "../icons.js";
import { iconButton } from "../widgets.js";

const MIN_SWIPE_PX = 50;

/** `onshow(photo)` is called for each photo shown, and with null on closing. */
export function lightbox(photos, first, { photo: addressOf, signal }, onshow) {
  let [at, touched] = [photos.indexOf(first), 0];
  const figure = h("figure");
  const dialog = h(
    "dialog.lightbox",
    { "aria-label": "Photo" },
    iconButton("close", "Close", () => dialog.close(), ".lightbox-close"),
    figure,
    photos.length > 1 && [
      iconButton("left", "Previous photo", () => move(-1), ".lightbox-previous"),
      iconButton("right", "Next photo", () => move(1), ".lightbox-next"),
    ],
  );

  function move(by) {
    at = (at + by + photos.length) % photos.length;
    const photo = photos[at];
    const image = h("img", {
      alt: photo.name,
      draggable: "false",
      src: photo.src ?? addressOf(photo.id),
    });
    if (!photo.src)
      h("img", {
        src: addressOf(photo.id, 1600),
        onload: ({ target }) => (image.src = target.src),
      });
    const details = [
      photo.taken && moment(photo.taken),
      photo.position && coordinates(photo.position),
    ];
    const caption = h(
      "figcaption",
      h("strong", photo.name),
      photo.credit && h("span.credit", `Photo: ${photo.credit}`),
      h(
        "span",
        [photos.length > 1 && `${number(at + 1)} of ${number(photos.length)}`, ...details]
          .filter(Boolean)
          .join(" · "),
      ),
      [photo.geotag_fault, photo.doubt].map(
        (fault) => fault && h("span.lightbox-fault", icon("warning"), sentence(fault)),
      ),
    );
    fill(figure, image, caption);
    onshow(photo);
  }

  const on = (type, listener) => dialog.addEventListener(type, listener);
  on(
    "keydown",
    ({ key }) =>
      (key === "ArrowLeft" || key === "ArrowRight") && move(key === "ArrowLeft" ? -1 : 1),
  );
  on("touchstart", ({ touches }) => (touched = touches.length === 1 ? touches[0].clientX : NaN));
  on(
    "touchend",
    ({ changedTouches: [{ clientX }] }) =>
      Math.abs(clientX - touched) > MIN_SWIPE_PX && move(Math.sign(touched - clientX)),
  );
  on("click", ({ target }) => target === dialog && dialog.close());
  on("close", () => {
    dialog.remove();
    if (!signal.aborted) onshow(null);
  });
  signal.addEventListener("abort", () => dialog.close());
  move(0);
  document.body.appendChild(dialog).showModal();
}

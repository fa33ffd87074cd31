// A picture of the query, on which one object can be picked with a box or a tap.

import { BOX_KEYS, boxInput, percent, placeBox } from "../box.js";
import { h } from "../dom.js";

/**
 * Edits `picture.crop` and, if `takesTap`, `picture.tap`, and then calls `onpick`.
 * Returns the element, and `draw()` to show a change that was made elsewhere.
 */
export function cropper(picture, src, { takesTap, onpick }) {
  const [box, mark] = [h(".crop-box"), h(".tap-mark")];
  const onload = ({ target }) =>
    area.style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
  const area = h(
    ".crop-area",
    { tabindex: 0, role: "group", "aria-label": `${picture.file.name}. ${BOX_KEYS}` },
    h("img", { src, alt: "", draggable: "false", onload }),
    box,
    mark,
  );

  function draw(crop = picture.crop) {
    placeBox(box, crop);
    mark.hidden = !(takesTap && picture.tap);
    if (picture.tap) [mark.style.left, mark.style.top] = picture.tap.map(percent);
  }
  function commit(crop, tap = null) {
    Object.assign(picture, { crop, tap });
    draw();
    onpick();
  }
  const ontap = takesTap ? (point) => commit(null, point) : null;
  boxInput(area, { current: () => picture.crop, draw, commit, ontap });
  draw();
  return { element: area, draw };
}

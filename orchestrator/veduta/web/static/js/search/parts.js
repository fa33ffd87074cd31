// The query's pictures, sketch and mesh, beside the hits.

import { displayUrl } from "../api.js";
import { formDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { button, iconButton } from "../widgets.js";
import { cropper } from "./cropper.js";
import { removePart } from "./query.js";
import { sketchPad } from "./sketch.js";

const HINTS = {
  similar: "Drag a box round one object. More pictures of it sharpen the search.",
  exact: "Tap an object, or drag a box round it, to identify that one alone.",
};

/**
 * `onchange` is called when a part is edited or removed. `show()` draws the parts, and
 * `overlay(layersOf)` lays `layersOf(number, image)` over each picture.
 */
export function queryParts(query, { isExact, onchange, signal }) {
  const element = h("aside.parts", { "aria-label": "Query" });
  /** By picture: a promise of an address for an `img`, or of null if it cannot be shown. */
  const sources = new Map();
  let [layersOf, overlays] = [null, []];
  signal.addEventListener("abort", () => {
    for (const source of sources.values()) source.then((url) => url && URL.revokeObjectURL(url));
  });

  const remover = (part) => () => {
    removePart(query, part);
    onchange();
    show();
  };
  const removeButton = (part) =>
    iconButton("close", `Remove ${part.file.name}`, remover(part), ".part-remove");

  function overlaid(area, number) {
    const [image, layers] = [area.querySelector("img"), h(".overlays")];
    const draw = () => fill(layers, image.naturalWidth && layersOf?.(number, image));
    image.after(layers);
    image.addEventListener("load", draw);
    overlays.push(draw);
    return area;
  }

  function pictureFigure(picture, number) {
    const { name } = picture.file;
    const frame = h(".part-frame", h(".spinner"));
    const isPicked = () => Boolean(picture.crop || (isExact() && picture.tap));
    const whole = () => button("undo", "Whole picture", () => pick(true), ".small.whole");
    const caption = h("figcaption", h("span", { title: name }, name), whole());
    const figure = h("figure.part.is-picture", frame, caption, removeButton(picture));
    const croppers = [];
    function pick(isWhole = false) {
      if (isWhole) Object.assign(picture, { crop: null, tap: null });
      for (const one of croppers) one.draw();
      figure.classList.toggle("is-picked", isPicked());
      onchange();
    }
    function area(src) {
      croppers.push(cropper(picture, src, { takesTap: isExact(), onpick: () => pick() }));
      return overlaid(croppers.at(-1).element, number);
    }
    const enlarge = (src) =>
      formDialog({
        title: "Pick one object",
        body: [h(".part-frame", area(src)), h("p.muted", HINTS[mode()]), whole()],
        classes: ".crop-sheet",
        signal,
      });
    if (!sources.has(picture))
      sources.set(
        picture,
        displayUrl(picture.file).catch(() => null),
      );
    sources.get(picture).then((src) => {
      if (!src) return fill(frame, h(".part-blank", icon("picture")));
      const label = `Enlarge ${name}`;
      fill(
        frame,
        area(src),
        iconButton("frame", label, () => enlarge(src), ".part-enlarge"),
      );
    });
    figure.classList.toggle("is-picked", isPicked());
    return figure;
  }

  const meshFigure = (mesh) =>
    h(
      "figure.part.is-mesh",
      h(".part-frame", h(".part-blank", icon("cube"))),
      h("figcaption", h("span", mesh.file.name)),
      mesh.sides.length && h("p.part-sides", `With ${mesh.sides.map((s) => s.name).join(", ")}`),
      removeButton(mesh),
    );

  const mode = () => (isExact() ? "exact" : "similar");

  function show() {
    const { pictures, sketch, mesh } = query;
    overlays = [];
    fill(
      element,
      sketch && !isExact() && sketchPad(sketch, { onchange, onremove: remover(sketch) }),
      pictures.map(pictureFigure),
      mesh && !(isExact() && pictures.length) && meshFigure(mesh),
      pictures.length && h("p.parts-hint", HINTS[mode()]),
    );
  }

  function overlay(make) {
    layersOf = make;
    for (const draw of overlays) draw();
  }
  return { element, show, overlay };
}

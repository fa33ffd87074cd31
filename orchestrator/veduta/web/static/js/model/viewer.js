// An interactive 3D view of one model.

import { responsiveCanvas } from "../canvas.js";
import { clamp, fill, h } from "../dom.js";
import { surface } from "../gestures.js";
import { rotated, scaled } from "../vectors.js";
import { picture } from "../widgets.js";
import { DISTANCE, meshRenderer } from "./renderer.js";
import { readMaterials, readSurface } from "./surfaces.js";

const RADIANS_PER_PIXEL = 0.008;
const NO_WEBGL = "This browser has no WebGL, so the model is a grey picture.";

/** The file's axis that is nearest to straight up in the standard view, if any is near. */
function upOf([, down]) {
  const up = scaled(down, -1);
  const nearest = up.map((value) => (Math.abs(value) > 0.8 ? Math.sign(value) : 0));
  return nearest.some(Boolean) ? nearest : up;
}

/**
 * It shows `bytes` in grey at once, and the promised `materials`, if any, when they arrive.
 * `still(rotation)` is the address of a picture, which stands in where there is no WebGL.
 */
export function modelViewer({ bytes, materials, standard, start = standard, still, signal }) {
  const up = upOf(standard);
  let [rotation, zoom, shift] = [start, 1, [0, 0]];
  const { canvas, redraw } = responsiveCanvas(signal, ({ width, height }) => {
    const focal = 0.86 * zoom * DISTANCE * Math.min(width, height);
    renderer.draw(
      rotation,
      [focal / width, focal / height],
      [(2 * shift[0]) / width, (2 * shift[1]) / height],
    );
  });
  const renderer = meshRenderer(canvas, signal);
  const element = h(".stage.model-stage");

  function rotateTo(wanted) {
    [rotation, zoom, shift] = [wanted, 1, [0, 0]];
    if (renderer) redraw();
    else fill(element, picture(still(wanted), { alt: "The model" }), h("p.stage-note", NO_WEBGL));
  }
  const actions = {
    drag(dx, dy, pans) {
      if (pans) shift = [shift[0] + dx, shift[1] + dy];
      else {
        rotation = rotation.map((row) => rotated(row, up, -dx * RADIANS_PER_PIXEL));
        rotation = rotation.map((row) => rotated(row, rotation[0], -dy * RADIANS_PER_PIXEL));
      }
      redraw();
    },
    zoom(factor) {
      const next = clamp(zoom * factor, 0.3, 20);
      [zoom, shift] = [next, scaled(shift, next / zoom)];
      redraw();
    },
    reset: () => rotateTo(standard),
  };
  if (renderer) {
    renderer.load(readSurface(bytes));
    const hint = h("p.stage-hint", "Drag to turn · scroll to zoom");
    fill(element, surface("3D view. Arrow keys turn it.", actions, canvas), hint);
  }
  async function colour() {
    const sent = await materials;
    if (sent.byteLength) renderer?.load(await readMaterials(sent));
    redraw();
  }
  if (materials)
    colour().catch((error) => element.append(h("p.stage-note", `In grey: ${error.message}`)));
  rotateTo(start);
  return { element, rotateTo };
}

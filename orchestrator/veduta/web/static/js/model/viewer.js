// A model that turns under the hand.

import { liveCanvas } from "../canvas.js";
import { clamp, fill, h } from "../dom.js";
import { surface } from "../gestures.js";
import { scaled, turned } from "../vectors.js";
import { picture } from "../widgets.js";
import { clayPainter, DISTANCE, readSurface } from "./clay.js";

const RADIANS_A_PIXEL = 0.008;

/** The file's axis that is nearest to straight up in the standard view, if any is near. */
function upOf([, down]) {
  const up = scaled(down, -1);
  const nearest = up.map((value) => (Math.abs(value) > 0.8 ? Math.sign(value) : 0));
  return nearest.some(Boolean) ? nearest : up;
}

/** `still(rotation)` is the address of a picture, which stands in where there is no WebGL. */
export function modelViewer({ bytes, standard, start = standard, still, signal }) {
  const up = upOf(standard);
  let [rotation, zoom, shift] = [start, 1, [0, 0]];
  const { canvas, redraw } = liveCanvas(signal, ({ width, height }) => {
    const focal = 0.86 * zoom * DISTANCE * Math.min(width, height);
    paint(
      rotation,
      [focal / width, focal / height],
      [(2 * shift[0]) / width, (2 * shift[1]) / height],
    );
  });
  const paint = clayPainter(canvas, readSurface(bytes), signal);
  const element = h(".stage.model-stage");

  function turnTo(wanted) {
    [rotation, zoom, shift] = [wanted, 1, [0, 0]];
    if (paint) redraw();
    else fill(element, picture(still(wanted), { alt: "The model" }));
  }
  const actions = {
    drag(dx, dy, pans) {
      if (pans) shift = [shift[0] + dx, shift[1] + dy];
      else {
        rotation = rotation.map((row) => turned(row, up, -dx * RADIANS_A_PIXEL));
        rotation = rotation.map((row) => turned(row, rotation[0], -dy * RADIANS_A_PIXEL));
      }
      redraw();
    },
    zoom(factor) {
      const next = clamp(zoom * factor, 0.3, 20);
      [zoom, shift] = [next, scaled(shift, next / zoom)];
      redraw();
    },
    reset: () => turnTo(standard),
  };
  if (paint) {
    const hint = h("p.stage-hint", "Drag to turn · scroll to zoom");
    fill(element, surface("3D view. Arrow keys turn it.", actions, canvas), hint);
  }
  turnTo(start);
  return { element, turnTo };
}

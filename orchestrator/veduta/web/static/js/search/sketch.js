// A pad to draw on. Every finished stroke changes the query.

import { h } from "../dom.js";
import { button, iconButton } from "../widgets.js";

const SIDE = 640;
const STROKE = 6;

export function sketchPad(sketch, { onchange, onremove }) {
  const canvas = h("canvas.sketch-pad", {
    width: SIDE,
    height: SIDE,
    tabindex: 0,
    role: "img",
    "aria-label": "Sketch pad",
  });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const hint = h("p.sketch-hint", "Draw its outline");
  const undo = button("undo", "Undo", () => edit(-1), ".small");
  const clear = button("", "Erase", () => edit(0), ".small");
  let stroke = null;

  function draw() {
    Object.assign(context, {
      fillStyle: "#fff",
      strokeStyle: "#111",
      lineWidth: STROKE,
      lineCap: "round",
      lineJoin: "round",
    });
    context.fillRect(0, 0, SIDE, SIDE);
    context.beginPath();
    for (const points of sketch.strokes) {
      context.moveTo(...points[0]);
      for (const point of points) context.lineTo(...point);
    }
    context.stroke();
    hint.hidden = sketch.strokes.length > 0;
    undo.disabled = clear.disabled = !sketch.strokes.length;
  }
  function commit() {
    const drawn = sketch.strokes.length;
    canvas.toBlob((blob) => {
      sketch.file = drawn ? new File([blob], "the sketch") : null;
      onchange();
    });
  }
  function edit(keep) {
    sketch.strokes = sketch.strokes.slice(0, keep);
    draw();
    commit();
  }
  function extend(event) {
    const { left, top, width } = canvas.getBoundingClientRect();
    stroke.push([((event.clientX - left) * SIDE) / width, ((event.clientY - top) * SIDE) / width]);
    draw();
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button || !event.isPrimary) return;
    canvas.setPointerCapture(event.pointerId);
    stroke = [];
    sketch.strokes.push(stroke);
    extend(event);
  });
  canvas.addEventListener("pointermove", (event) => stroke && event.isPrimary && extend(event));
  canvas.addEventListener("lostpointercapture", (event) => {
    if (!stroke || !event.isPrimary) return;
    stroke = null;
    commit();
  });
  canvas.addEventListener(
    "keydown",
    (event) => event.key === "z" && (event.ctrlKey || event.metaKey) && edit(-1),
  );

  draw();
  return h(
    "figure.part.is-sketch",
    h(".part-frame", canvas, hint),
    h("figcaption", h("span", "Sketch"), undo, clear),
    iconButton("close", "Remove the sketch", onremove, ".part-remove"),
  );
}

// A pad to draw on. The query changes whenever the pen rests.

import { h } from "../dom.js";
import { button, iconButton } from "../widgets.js";

const SIDE = 640;
const STROKE = 6;
/** A smaller drawing, such as a dot, shows no shape yet. */
const MIN_EXTENT = 40;
const PAUSE_MS = 250;

function extent(strokes, axis) {
  const values = strokes.flat().map((point) => point[axis]);
  return values.reduce((a, b) => Math.max(a, b), 0) - values.reduce((a, b) => Math.min(a, b), SIDE);
}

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
  let [stroke, timer] = [null, 0];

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
      context.moveTo(points[0][0] - 0.1, points[0][1]); // A line of no length would not be drawn.
      for (const point of points) context.lineTo(...point);
    }
    context.stroke();
    hint.hidden = sketch.strokes.length > 0;
    undo.disabled = clear.disabled = !sketch.strokes.length;
  }
  function commit() {
    const hasShape = Math.max(extent(sketch.strokes, 0), extent(sketch.strokes, 1)) >= MIN_EXTENT;
    canvas.toBlob((blob) => {
      sketch.file = hasShape ? new File([blob], "The sketch") : null;
      onchange();
    });
  }
  function commitSoon() {
    clearTimeout(timer);
    timer = setTimeout(commit, PAUSE_MS);
  }
  function edit(keep) {
    sketch.strokes = sketch.strokes.slice(0, keep);
    draw();
    commitSoon();
  }
  function extend(event) {
    const { left, top, width } = canvas.getBoundingClientRect();
    stroke.push([((event.clientX - left) * SIDE) / width, ((event.clientY - top) * SIDE) / width]);
    draw();
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button || !event.isPrimary) return;
    clearTimeout(timer);
    canvas.setPointerCapture(event.pointerId);
    stroke = [];
    sketch.strokes.push(stroke);
    extend(event);
  });
  canvas.addEventListener("pointermove", (event) => stroke && event.isPrimary && extend(event));
  canvas.addEventListener("lostpointercapture", (event) => {
    if (!stroke || !event.isPrimary) return;
    stroke = null;
    commitSoon();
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

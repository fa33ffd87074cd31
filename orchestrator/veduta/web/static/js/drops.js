// Files that are dropped or pasted anywhere in the window go to the page's `drop`.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";

export function acceptDrops() {
  const drops = { target: null };
  const hint = h("p");
  const overlay = document.body.appendChild(
    h(".drop-overlay", { hidden: true }, h("div", icon("picture"), hint)),
  );
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  let depth = 0;

  addEventListener("dragenter", (event) => {
    if (!hasFiles(event) || !drops.target) return;
    depth += 1;
    fill(hint, drops.target.hint);
    overlay.hidden = false;
  });
  addEventListener("dragleave", () => {
    depth = Math.max(depth - 1, 0);
    overlay.hidden = !depth;
  });
  // By default the browser would leave the app and show the file.
  addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
  addEventListener("drop", (event) => {
    depth = 0;
    overlay.hidden = true;
    take(event, event.dataTransfer);
  });
  addEventListener("paste", (event) => take(event, event.clipboardData));

  function take(event, { files, items }) {
    if (!files.length) return;
    event.preventDefault();
    // The entries, which tell folders from files, can be had only during the event.
    const entries = [...items].map((item) => item.webkitGetAsEntry());
    drops.target?.take([...files], entries);
  }
  return drops;
}

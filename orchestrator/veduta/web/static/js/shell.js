// What is on every page: the sections, the theme, and keys that work anywhere.

import { address, request } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { iconButton } from "./widgets.js";

const SECTIONS = [
  ["search", "Search", "search"],
  ["models", "Models", "cube"],
  ["sites", "Sites", "pin"],
  ["runs", "Runs", "pulse"],
];

/** Follows the system's theme until the user chooses the other one. */
function themeButton() {
  const root = document.documentElement;
  root.dataset.theme = localStorage.theme ?? "";
  return iconButton("theme", "Switch between light and dark", () => {
    const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
    localStorage.theme = root.dataset.theme = root.dataset.theme === other ? "" : other;
    dispatchEvent(new Event("themechange"));
  });
}

export function shell(main) {
  const links = SECTIONS.map(([key, label, name]) =>
    h("a", { href: `#/${key}` }, icon(name), h("span", label)),
  );
  const signOut = iconButton("leave", "Sign out", async () => {
    await request(address(["session"]), { method: "DELETE" });
    location.reload();
  });
  const nav = h("nav.sections", { "aria-label": "Sections" }, links);
  const reference = { href: "docs", title: "API reference", "aria-label": "API reference" };
  signOut.hidden = true;
  fill(
    document.body,
    h(
      "header.top",
      h("button.skip.button", { onclick: () => main.focus() }, "Skip to content"),
      h("a.brand", { href: "#/" }, h("img", { src: "static/logo.svg", alt: "" }), "Veduta"),
      nav,
      h(".top-tools", h("a.icon-button", reference, icon("code")), themeButton(), signOut),
    ),
    main,
  );
  addEventListener("keydown", (event) => {
    if (
      event.key !== "/" ||
      event.ctrlKey ||
      event.metaKey ||
      event.target instanceof HTMLInputElement
    )
      return;
    event.preventDefault();
    const field = main.querySelector("input[type=search]");
    if (field) field.focus();
    else location.hash = "#/search";
  });
  return {
    showSession(session) {
      nav.hidden = !session.signed_in;
      signOut.hidden = !session.signed_in;
    },
    showSection(section) {
      for (const [i, [key]] of SECTIONS.entries())
        links[i].ariaCurrent = key === section ? "page" : null;
    },
  };
}

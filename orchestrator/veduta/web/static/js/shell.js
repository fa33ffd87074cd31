// What is on every page: the sections, the theme, and keys that work anywhere.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { signOut } from "./pages/sign-in.js";
import { SECTIONS } from "./sections.js";
import { isPlainClick, openTab } from "./state.js";
import { iconButton } from "./widgets.js";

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

function tabLink(key) {
  const onclick = (event) => {
    if (!isPlainClick(event)) return;
    event.preventDefault();
    openTab(key);
  };
  const { label, icon: name } = SECTIONS[key];
  return h("a", { href: `#/${key}`, onclick }, icon(name), h("span", label));
}

export function shell(main) {
  const tabs = Object.keys(SECTIONS).filter((key) => SECTIONS[key].label);
  const links = tabs.map(tabLink);
  let session = null;
  const leave = iconButton("leave", "Sign out", () => {
    nav.hidden = leave.hidden = true;
    signOut(session);
  });
  const offline = h("p.offline", { hidden: true }, "The service does not answer. Still trying…");
  const nav = h("nav.sections", { "aria-label": "Sections" }, links);
  const reference = { href: "docs", title: "API reference", "aria-label": "API reference" };
  leave.hidden = true;
  fill(
    document.body,
    h(
      "header.top",
      h("button.skip.button", { onclick: () => main.focus() }, "Skip to content"),
      h("a.brand", { href: "#/" }, h("img", { src: "static/logo.svg", alt: "" }), "Veduta"),
      nav,
      h(".top-tools", h("a.icon-button", reference, icon("code")), themeButton(), leave),
    ),
    offline,
    main,
  );
  addEventListener("keydown", (event) => {
    if (
      event.key !== "/" ||
      event.ctrlKey ||
      event.metaKey ||
      event.target instanceof HTMLInputElement ||
      event.target instanceof HTMLTextAreaElement
    )
      return;
    event.preventDefault();
    const field = main.querySelector("input[type=search]");
    if (field) field.focus();
    else openTab("search");
  });
  return {
    showSession(now) {
      session = now;
      nav.hidden = leave.hidden = !now.signed_in;
    },
    showSection(section) {
      for (const [i, key] of tabs.entries()) links[i].ariaCurrent = key === section ? "page" : null;
    },
    showConnection(isUp) {
      offline.hidden = isUp;
    },
  };
}

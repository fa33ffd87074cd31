// The app's start. It draws the page at the address, and again when what that shows has changed.

import { get, notFound } from "./api.js";
import { fill, h } from "./dom.js";
import { acceptDrops } from "./drops.js";
import { forgetOldVisits, readKept } from "./kept.js";
import { isUserBusy, pollInfo } from "./live.js";
import { signInPage } from "./pages/sign-in.js";
import { SECTIONS } from "./sections.js";
import { shell } from "./shell.js";
import { followHistory, readAddress, refresh, remember, visit } from "./state.js";
import { emptyState, errorState } from "./widgets.js";

const main = h("main", { tabindex: -1 });
const frame = shell(main);
const drops = acceptDrops();
/** The page on screen, and the one that is being made, which may be the same. */
let [shown, coming] = [null, null];

/** Changes whenever a collection of this kind does. */
const versionOf = (info, kind) =>
  JSON.stringify(info.collections.filter((collection) => collection.kind === kind));

async function makePage(made) {
  const { signal } = made.lifetime;
  const session = await get(["session"], {}, signal);
  frame.showSession(session);
  if (!session.signed_in) return { ...signInPage(() => show()), isSignIn: true };
  const [info, kept] = await Promise.all([get(["info"], {}, signal), readKept(visit.id)]);
  const { parts, parameters } = readAddress();
  const [named, collection, id, ...rest] = parts ?? [];
  const kinds = info.collections.map(({ kind }) => kind);
  const first = kinds.includes("meshes") ? "search" : kinds.length ? "sites" : "library";
  const name = named || first;
  const section = Object.hasOwn(SECTIONS, name) ? SECTIONS[name] : null;
  frame.showSection(section?.under ?? name);
  const page = parts && !rest.some(Boolean) && section?.pages[+Boolean(id)];
  if (!page) throw notFound("The app has no page at this address.");
  if (!named) remember([name], parameters);
  Object.assign(made, {
    name,
    follows: section.follows,
    version: versionOf(info, section.follows),
  });
  return { tab: !id && name, ...(await page({ info, collection, id, parameters, kept, signal })) };
}

const isBadLink = (error) => ["not_found", "usage"].includes(error.code);

function errorPage(error, { name }) {
  if (!isBadLink(error))
    return { title: "Error", content: errorState("The page did not load", error, () => show()) };
  const section = SECTIONS[name]?.under ?? name;
  const way = section
    ? [`#/${section}`, `Go to ${SECTIONS[section].label}`]
    : ["#/", "Start again"];
  const text = error.code === "usage" ? "The link is incomplete or mistyped." : error.message;
  const content = emptyState("search", "That is not here", text, [
    h("a.button", { href: way[0] }, way[1]),
  ]);
  content.role = "alert";
  return { title: "Not found", content };
}

async function show({ inPlace = false, isStep = false, scrolled = scrollY } = {}) {
  if (isStep && shown === coming && shown?.onstep) return shown.onstep(readAddress().parameters);
  if (inPlace && shown !== coming && !coming.inPlace) return; // Another page is on its way.
  if (coming !== shown) coming.lifetime.abort();
  if (!inPlace) shown?.lifetime.abort();
  main.inert = !inPlace; // The page that is leaving must not write to the next one's state.
  const made = { lifetime: new AbortController(), inPlace, name: "", error: null };
  coming = made;
  document.body.classList.add("is-loading");
  const page = await makePage(made).catch((error) => {
    made.error = error;
    return errorPage(error, made);
  });
  if (made !== coming) return;
  document.body.classList.remove("is-loading");
  main.inert = false;
  if (inPlace && made.error && !isBadLink(made.error) && !shown.error) {
    made.lifetime.abort(); // A stale page is better than none. The next poll tries again.
    coming = shown;
    return;
  }
  const [isFirst, focused, y] = [!shown, selectorOfFocus(), inPlace ? scrollY : scrolled];
  shown?.lifetime.abort();
  shown = Object.assign(made, page);
  Object.assign(visit, { title: page.title, tab: page.tab ?? "" });
  document.title = `${page.title} · Veduta`;
  drops.target = page.drop;
  fill(main, page.content);
  const target = main.querySelector(inPlace ? focused : "[autofocus]") ?? (isFirst ? null : main);
  target?.focus({ preventScroll: true });
  if (inPlace && target?.type === "search") target.selectionStart = target.value.length;
  scrollWhenTallEnough(y, made.lifetime.signal);
}

/** Finds the focused element's counterpart once the page has been drawn again. */
function selectorOfFocus() {
  const element = document.activeElement;
  const name = ["aria-label", "href"].find((one) => element?.hasAttribute(one));
  return name ? `[${name}="${CSS.escape(element.getAttribute(name))}"]` : "main";
}

/** Parts of a page may arrive late, so keep trying until it fits or the user takes over. */
function scrollWhenTallEnough(y, signal) {
  const scroll = () => {
    scrollTo(0, y);
    if (scrollY >= y - 1) observer.disconnect();
  };
  const observer = new ResizeObserver(scroll);
  observer.observe(main);
  scroll();
  for (const type of ["wheel", "pointerdown", "keydown"])
    addEventListener(type, () => observer.disconnect(), { signal, once: true, passive: true });
  signal.addEventListener("abort", () => observer.disconnect());
}

function follow(info) {
  if (shown !== coming || shown.isSignIn) return;
  const version = versionOf(info, shown.follows);
  if (shown.error?.code === "unreachable") show();
  else if (!shown.follows || version === shown.version) return;
  else if (shown.onchange) {
    shown.version = version;
    shown.onchange(info);
  } else if (!isUserBusy()) refresh();
}

addEventListener("signedout", () => shown === coming && !shown.isSignIn && show());
followHistory(show);
pollInfo(() => shown && !shown.isSignIn, follow, frame.showConnection);
forgetOldVisits();

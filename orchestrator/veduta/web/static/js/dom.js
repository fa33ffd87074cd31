// Building elements. A string always becomes a text node, so no name can turn into markup.

/** `h("a.card", { href }, "text", child)`. Properties that start with "on" are listeners. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. Those that are false, null, "" or 0 are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

export const prefersReducedMotion = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

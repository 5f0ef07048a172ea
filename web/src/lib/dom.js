// Builds DOM nodes. Strings only ever become text nodes or attribute values, so no input can turn into markup.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** @param {Child} child @returns {(Node | string)[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child == null || child === false || child === "") return [];
  return [typeof child === "number" ? String(child) : child];
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child} children */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodesOf(children));
  return element;
}

/**
 * An element. An attribute that is a function is a listener, such as `onclick`; false and null are left out.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes} attributes @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} element */
const identity = (element) =>
  `${element.tagName} ${element.getAttribute("aria-label") ?? element.getAttribute("href") ?? element.textContent}`;

/** Gives the keyboard's focus to what has taken the place of `old`. @param {Element} within @param {Element} old */
export function focusTwin(within, old) {
  const twin = [...within.querySelectorAll(old.tagName)].find((other) => identity(other) === identity(old));
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}

/**
 * Replaces an element's children. If one had the keyboard's focus, its counterpart gets it.
 * @param {Element} element @param {Child[]} children
 */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const wasInside = focused && focused !== element && element.contains(focused);
  element.replaceChildren(...nodesOf(children));
  if (wasInside) focusTwin(element, focused);
}

/** Text that is equal for equal data. @param {unknown} data */
export const fingerprint = (data) =>
  JSON.stringify([data], (_, value) => (typeof value === "bigint" ? String(value) : value));

/**
 * A `fill` that does nothing while `data` is what it was, so that polling keeps selections and scroll positions.
 * @param {Element} element @returns {(data: unknown, render: () => Child) => void}
 */
export function whenChanged(element) {
  let shown = "";
  return (data, render) => {
    const next = fingerprint(data);
    if (next !== shown) fill(element, render());
    shown = next;
  };
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

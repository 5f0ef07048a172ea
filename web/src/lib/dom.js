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
const nameOf = (element) => element.getAttribute("aria-label") ?? element.getAttribute("href") ?? element.textContent;

/** What a control is called, and which row it is in. @param {Element} element */
function identity(element) {
  const row = element.closest("tr");
  const links = [...(row?.querySelectorAll("a[href]") ?? [])].map((link) => link.getAttribute("href"));
  return JSON.stringify([nameOf(element), links.length ? links : row?.cells[0].textContent]);
}

/** Gives the keyboard's focus to what has taken the place of `old`, if that is certain. @param {Element} within @param {Element} old */
export function focusTwin(within, old) {
  const wanted = identity(old);
  const twins = [...within.querySelectorAll(old.tagName)].filter((other) => identity(other) === wanted);
  const isCertain = twins.length === 1 || !old.closest("tr");
  if (isCertain && twins[0] instanceof HTMLElement) twins[0].focus({ preventScroll: true });
}

/** The focus, and how far each table is scrolled, pass to the new children. @param {Element} element @param {() => Child} render */
function redraw(element, render) {
  const focused = document.activeElement;
  const wasInside = focused && focused !== element && element.contains(focused);
  const offsets = [...element.querySelectorAll(".scroll")].map((table) => table.scrollLeft);
  element.replaceChildren(...nodesOf(render()));
  element.querySelectorAll(".scroll").forEach((table, at) => offsets[at] && (table.scrollLeft = offsets[at]));
  if (wasInside) focusTwin(element, focused);
}

/** Replaces an element's children. @param {Element} element @param {Child[]} children */
export const fill = (element, ...children) => redraw(element, () => children);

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
    if (next !== shown) redraw(element, render);
    shown = next;
  };
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

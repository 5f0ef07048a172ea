// The pieces that pages are laid out with.
import { h } from "../lib/dom.js";
import { NONE, relative } from "../lib/format.js";

/**
 * @param {{title: string, trail?: [string, string][], badges?: Child, actions?: Child, notes?: string}} parts
 *   `trail` has the label and address of each page above this one.
 */
export function pageHead({ title, trail = [], badges, actions, notes }) {
  const links = trail.map(([label, href]) => h("a", { href }, label));
  return h(
    "div",
    { class: "page-head" },
    links.length > 0 && h("nav", { class: "trail", "aria-label": "Breadcrumb" }, links),
    h("div", { class: "title" }, h("h1", {}, title), badges),
    h("div", { class: "row" }, actions),
    notes && h("p", { class: "subtitle" }, notes.slice(0, 300)),
  );
}

/** @param {string} title @param {Child} actions @param {Child[]} content */
export const card = (title, actions, ...content) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("header", {}, h("h2", {}, title), h("div", { class: "row" }, actions)),
    content,
  );

/** @param {Child[]} content */
export const padded = (...content) => h("div", { class: "padded" }, content);

/** @param {Child[]} content */
export const muted = (...content) => h("span", { class: "muted" }, content);

/** A name that may be too long for its column. @param {string} text */
export const clipped = (text) => h("span", { class: "clipped", title: text }, text);

/** Headline figures. @param {([label: string, value: Child, note?: Child] | false)[]} figures */
export function stats(figures) {
  const items = figures
    .filter((figure) => figure !== false)
    .map(([label, value, note]) =>
      h("div", {}, h("dt", {}, label), h("dd", {}, value), h("dd", { class: "note" }, note)),
    );
  return h("dl", { class: "stats" }, items);
}

/** @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

/** @param {string} text @param {string} [tone] @param {string} [title] */
export const badge = (text, tone = "", title) => h("span", { class: `badge ${tone}`, title }, text);

/** @param {number} value @param {number} max @param {string} label */
export const meter = (value, max, label) => h("progress", { value, max: max || 1, "aria-label": label });

/** @param {string | null | undefined} time */
export const age = (time) =>
  time ? h("time", { datetime: time, title: new Date(time).toLocaleString() }, relative(time)) : NONE;

setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.textContent = relative(time.dateTime);
}, 30_000);

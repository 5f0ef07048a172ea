// Links that download. A browser does not say why one fails, so each is tried first, and a refusal is explained.
import { ApiError, probe } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { withQuery } from "../lib/urls.js";
import { guarded } from "./controls.js";
import { openDialog } from "./dialog.js";
import { icon } from "./icons.js";
import { explain } from "./states.js";

/**
 * The files or keys that an `ambiguous` error offers, as a label and the parameter that chooses each.
 * @param {unknown} error @returns {[string, Query][]}
 */
export function weightChoices(error) {
  const options = error instanceof ApiError ? error.options : [];
  return options.map((option) => {
    const [name, ...value] = option.split("=");
    return [`The ${name} ${value.join("=")}`, { [name]: value.join("=") }];
  });
}

/** @param {string} href */
async function download(href) {
  try {
    await probe(href);
  } catch (error) {
    const { pathname, searchParams } = new URL(href, location.origin);
    const choices = weightChoices(error).map(([label, query]) =>
      downloadLink(label, withQuery(pathname, { ...Object.fromEntries(searchParams), ...query })),
    );
    const title = choices.length ? "Which weights?" : "This cannot be downloaded";
    openDialog({ title, body: [explain(error), h("div", { class: "stack choices" }, choices)] });
    return;
  }
  h("a", { href, download: true }).click();
}

/** @param {string} href @param {import("../lib/dom.js").Attributes} attributes @param {Child[]} content */
export function checkedLink(href, attributes, ...content) {
  const start = guarded(() => download(href));
  const onclick = (/** @type {MouseEvent} */ event) => {
    event.preventDefault();
    if (event.target instanceof Element) event.target.closest("dialog")?.close();
    start();
  };
  return h("a", { ...attributes, href, download: true, onclick }, content);
}

/** @param {string} label @param {string} href */
export const downloadLink = (label, href) => checkedLink(href, { class: "button" }, icon("download"), label);

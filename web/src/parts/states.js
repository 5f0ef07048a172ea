// What stands in for content: nothing yet, not yet, or a failure; and passing messages.
import { adviceFor, sentence } from "../lib/advice.js";
import { ApiError } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { reload } from "../lib/router.js";

const TOAST_MS = 6000;

/** @param {string} title @param {Child[]} details */
export const empty = (title, ...details) => h("div", { class: "state" }, h("h3", {}, title), details);

const loading = () => h("div", { class: "state loading" }, "Loading…");

/** @param {"warn" | "bad" | "info"} tone @param {Child[]} content */
export const notice = (tone, ...content) => h("div", { class: `notice ${tone}` }, content);

/** A notice of running text. @param {"warn" | "bad" | "info"} tone @param {Child[]} content */
export const remark = (tone, ...content) => notice(tone, h("span", {}, content));

/** The server's message, and what to do about it. @param {unknown} error @param {Child} [remedy] */
export function explain(error, remedy) {
  const message = error instanceof Error ? error.message : String(error);
  const advice = error instanceof ApiError && adviceFor(error);
  return h(
    "div",
    { class: "problem", role: "alert" },
    h("strong", {}, sentence(message)),
    advice && h("p", {}, sentence(advice)),
    remedy,
  );
}

/** @param {unknown} error */
export function failure(error) {
  const titles = new Map([
    [403, "You may not see this"],
    [404, "Not found"],
  ]);
  const title = titles.get(error instanceof ApiError ? error.status : 0) ?? "This could not be loaded";
  return empty(title, explain(error), h("button", { onclick: reload }, "Try again"));
}

/** Shows `content` when it comes, without holding up the rest of the page. @param {Promise<Child>} content */
export function deferred(content) {
  const place = h("div", {}, loading());
  content.catch(failure).then((child) => fill(place, child));
  return place;
}

/** @param {Child[]} content */
export function toast(...content) {
  const element = h("div", { class: "toast" }, content);
  byId("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** For a failure that has no place of its own on the page. @param {unknown} error */
export function report(error) {
  if (!(error instanceof DOMException && error.name === "AbortError")) toast(explain(error));
}

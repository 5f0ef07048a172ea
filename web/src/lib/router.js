// Shows the page for the URL without reloading, and keeps a page's own state in the URL.
import { byId, fill } from "./dom.js";
import { withQuery } from "./urls.js";

/** @type {(signal: AbortSignal) => Promise<View>} */
let resolve;
let visit = new AbortController();
let shownPath = "";

/** Builds the present URL's page anew. The old one stays until the new one has its data. */
export async function reload() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const main = byId("main");
  main.ariaBusy = "true";
  const view = await resolve(signal);
  if (signal.aborted) return;
  document.title = `${view.title} · ckptd`;
  fill(main, view.body);
  main.ariaBusy = "false";
  if (shownPath && shownPath !== location.pathname) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  shownPath = location.pathname;
  /** @type {HTMLElement | null} */ (main.querySelector("[autofocus]"))?.focus();
}

/** @param {string} url */
export function navigate(url) {
  history.pushState(null, "", url);
  return reload();
}

/** @param {string} name */
export const parameter = (name) => new URLSearchParams(location.search).get(name) ?? "";

/** The present URL with some parameters changed; null removes one. @param {Query} changes */
export function here(changes) {
  const search = new URLSearchParams(location.search);
  const present = Object.fromEntries([...search.keys()].map((name) => [name, search.getAll(name)]));
  return withQuery(location.pathname, { ...present, ...changes });
}

/** Records a page's state in its URL, so that the link shows the same. @param {Query} changes */
export function remember(changes) {
  history.replaceState(null, "", here(changes));
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  if (link.origin !== location.origin || link.hash || !/^\/ui\/(?!assets\/)/.test(link.pathname)) return;
  event.preventDefault();
  navigate(link.href);
}

/** @param {typeof resolve} resolver Must not reject. */
export function startRouter(resolver) {
  resolve = resolver;
  document.addEventListener("click", followLink);
  addEventListener("popstate", () => {
    document.querySelector("dialog")?.close();
    reload();
  });
  reload();
}

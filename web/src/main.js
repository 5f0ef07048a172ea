// Starts the UI: finds out who is calling, then shows the page that the URL names.
//
// The files here are plain ES modules, which `make` embeds as they are, together with Debian's libjs-dygraphs.
// Elsewhere, run `make dygraphs`, or set DYGRAPHS= to the path of dygraph.min.js 2.2.
//
//   pages/           a function for each page, from a URL to DOM nodes; ROUTES below lists them
//   parts/, charts/  what pages are made of
//   lib/             the API client, the router, formatting, and the quoting of commands
//   styles/          CSS; base.css has every colour, light and dark
//
// - Build nodes with h(), which makes text of every string. ESLint refuses innerHTML, and the Content-Security-Policy
//   allows no inline script or style.
// - Load a page's data with follow() or livePart(), which keep it up to date. Ask about a change with openPreview(),
//   which asks again if the state has moved.
// - Types are JSDoc, with the API's in web/types.d.ts. `make lint-web` runs tsc, ESLint and Prettier, and
//   `make format-web` lays the code out. Only these need Node.js, 18.18 or later.
// - `make test ARGS=tests/web` walks the pages in headless Chromium, and fails on any error in its console. With
//   CKPTD_TEST_BROWSER=firefox it uses the Firefox on PATH. `make test-slow ARGS=tests/web` watches a real Trainer.
import { startRouter } from "./lib/router.js";
import { caller, loadCaller } from "./lib/session.js";
import { applyTheme } from "./lib/theme.js";
import { adminPage } from "./pages/admin.js";
import { checkpointPage } from "./pages/checkpoint.js";
import { comparePage } from "./pages/compare.js";
import { diffPage } from "./pages/diff.js";
import { homePage } from "./pages/home.js";
import { mirrorPage } from "./pages/mirror.js";
import { projectPage } from "./pages/project.js";
import { runPage } from "./pages/run.js";
import { signInPage } from "./pages/sign-in.js";
import { storagePage } from "./pages/storage.js";
import { tokensPage } from "./pages/tokens.js";
import { webhooksPage } from "./pages/webhooks.js";
import { renderHeader } from "./parts/header.js";
import { empty, failure } from "./parts/states.js";
import { h } from "./lib/dom.js";

/** @type {[RegExp, (visit: Visit) => Promise<View>][]} */
const ROUTES = [
  [/^$/, homePage],
  [/^projects\/([^/]+)$/, projectPage],
  [/^runs\/([^/]+)$/, projectPage],
  [/^runs\/([^/]+)\/([^/]+)$/, runPage],
  [/^runs\/([^/]+)\/([^/]+)\/checkpoints\/([^/]+)$/, checkpointPage],
  [/^compare$/, comparePage],
  [/^diff$/, diffPage],
  [/^storage$/, storagePage],
  [/^webhooks$/, webhooksPage],
  [/^webhooks\/([^/]+)$/, webhooksPage],
  [/^mirror$/, mirrorPage],
  [/^tokens$/, tokensPage],
  [/^admin$/, adminPage],
  [/^sign-in$/, signInPage],
];

/** @param {AbortSignal} signal @returns {Promise<View>} */
async function resolve(signal) {
  const path = location.pathname.replace(/^\/ui\/?|\/$/g, "");
  const query = new URLSearchParams(location.search);
  await loadCaller(signal);
  renderHeader();
  if (!caller.role) return signInPage();
  for (const [pattern, page] of ROUTES) {
    const match = pattern.exec(path);
    if (match) return page({ params: match.slice(1).map(decodeURIComponent), query, signal });
  }
  return { title: "Not found", body: empty("There is no such page", h("a", { href: "/ui/" }, "Go to the runs")) };
}

applyTheme();
startRouter((signal) => resolve(signal).catch((error) => ({ title: "Error", body: failure(error) })));

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || document.activeElement?.matches("input, textarea, select")) return;
  const search = document.querySelector("input[type=search]");
  if (!(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
});

// Says when the page is behind: because the server is away, or because its rows must not move under the pointer.
import { byId, fill } from "./dom.js";

/** When each part that cannot be refreshed was last fresh. @type {Map<object, number>} */
const stale = new Map();
/** What each part has yet to show. @type {Map<object, () => unknown>} */
const held = new Map();
let isOnRow = false;

function announce() {
  const since = new Date(Math.min(...stale.values())).toLocaleTimeString();
  const away = `Not up to date: the server has not answered since ${since}. Retrying.`;
  const text = stale.size ? away : held.size ? "Paused: new rows wait until the pointer leaves the table." : "";
  const note = byId("freshness");
  note.className = stale.size ? "warn" : "info";
  if (note.textContent !== text) fill(note, text);
}

/** @param {object} part @param {number | null} freshAt Null if it is fresh now. */
export function markStale(part, freshAt) {
  if (freshAt === null) stale.delete(part);
  else stale.set(part, freshAt);
  announce();
}

/** If the pointer is on a row, keeps `show` for when it has left. @param {object} part @param {() => unknown} show */
export function holdRows(part, show) {
  if (!isOnRow) return false;
  held.set(part, show);
  announce();
  return true;
}

/** Forgets what the part had yet to show. @param {object} part */
export function releaseRows(part) {
  held.delete(part);
  announce();
}

/** @param {boolean} onRow */
function point(onRow) {
  isOnRow = onRow;
  if (onRow || !held.size) return;
  const waiting = [...held.values()];
  held.clear();
  announce();
  // If one cannot be shown, the next poll says why.
  Promise.allSettled(waiting.map((show) => show()));
}

/** @param {Event} event @param {string} selector */
const isWithin = (event, selector) => event.target instanceof Element && event.target.closest(selector) !== null;

document.addEventListener("pointermove", (event) =>
  point(event.pointerType !== "touch" && isWithin(event, "main tbody")),
);
document.addEventListener("click", (event) => isWithin(event, "a, button") && point(false));
document.documentElement.addEventListener("pointerleave", () => point(false));

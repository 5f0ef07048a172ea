// Keeping a page up to date.
import { ApiError } from "./api.js";
import { h, whenChanged } from "./dom.js";
import { holdRows, markStale, releaseRows } from "./freshness.js";
import { reload } from "./router.js";

const INTERVAL_MS = 3000;
const MAX_INTERVAL_MS = 30_000;
/** A refresh that takes longer than this is announced while it is still awaited. */
const OVERDUE_MS = 4000;
/** What is costly to fetch waits this many times as long as it took. */
const REST_FACTOR = 10;

/** Waits that long, or until the tab comes back into view. @param {number} ms */
function rest(ms) {
  const woken = new AbortController();
  return new Promise((wake) => {
    setTimeout(wake, ms);
    document.addEventListener("visibilitychange", wake, { signal: woken.signal });
  }).finally(() => woken.abort());
}

/** Numbers calls that may overlap. Each takes a turn, which later tells whether it is still the newest. */
export function turns() {
  let newest = 0;
  return () => {
    const mine = ++newest;
    return () => mine === newest;
  };
}

/** The caller has lost the right to this page, or what it shows is gone. @param {ApiError} error */
const endsThePage = (error) => [401, 403, 404].includes(error.status) || error.code === "run_trashed";

/**
 * Calls `refresh` every few seconds while the tab is visible, until `signal` is aborted.
 * While it fails or hangs, the page keeps what it has and says so.
 * @param {AbortSignal} signal @param {() => Promise<unknown>} refresh
 */
async function poll(signal, refresh) {
  let freshAt = Date.now();
  let interval = INTERVAL_MS;
  const stale = () => signal.aborted || markStale(refresh, freshAt);
  signal.addEventListener("abort", () => markStale(refresh, null));
  for (;;) {
    await rest(interval);
    if (signal.aborted) return;
    if (document.hidden) continue;
    const began = Date.now();
    const overdue = setTimeout(stale, OVERDUE_MS);
    try {
      await refresh();
      freshAt = Date.now();
      interval = Math.min(Math.max(INTERVAL_MS, REST_FACTOR * (freshAt - began)), MAX_INTERVAL_MS);
      markStale(refresh, null);
    } catch (error) {
      if (signal.aborted) return;
      stale();
      if (!(error instanceof ApiError)) throw error;
      if (endsThePage(error)) return reload();
      interval = INTERVAL_MS;
    } finally {
      clearTimeout(overdue);
    }
  }
}

/**
 * Shows what `load` gives, now and whenever the page polls. `rowsOf` names the rows of its tables: a poll that would
 * move them waits while the pointer is on one.
 * @template T
 * @param {AbortSignal} signal @param {() => Promise<T>} load @param {(data: T, refresh: Refresh) => unknown} show
 * @param {(data: T) => unknown} rowsOf
 * @returns {Promise<Refresh>} What the page calls after a change of its own.
 */
export async function follow(signal, load, show, rowsOf = () => null) {
  const takeTurn = turns();
  let shownRows = "";

  /** @param {boolean} isPoll */
  async function update(isPoll) {
    const isNewest = takeTurn();
    const data = await load();
    const rows = JSON.stringify(rowsOf(data));
    const apply = () => {
      shownRows = rows;
      return show(data, refresh);
    };
    if (!isNewest() || signal.aborted) return;
    if (isPoll && rows !== shownRows && holdRows(update, apply)) return;
    releaseRows(update);
    await apply();
  }

  let own = Promise.resolve();
  // An Undo can outlive its page.
  const refresh = () => (signal.aborted ? reload() : (own = update(false)));
  signal.addEventListener("abort", () => releaseRows(update));
  await update(false);
  // A poll must not overtake what the user asked for, since its result may have to wait.
  poll(signal, () => Promise.allSettled([own]).then(() => update(true)));
  return refresh;
}

/**
 * A part of a page that is drawn again when its data has changed.
 * @template T
 * @param {AbortSignal} signal @param {() => Promise<T>} load @param {(data: T, refresh: Refresh) => Child} render
 * @param {(data: T) => unknown} [rowsOf]
 */
export async function livePart(signal, load, render, rowsOf) {
  const element = h("div", { class: "sections" });
  const show = whenChanged(element);
  await follow(signal, load, (data, refresh) => show(data, () => render(data, refresh)), rowsOf);
  return element;
}

/**
 * Wraps a loader so that only the newest call's result is shown, whichever answer comes first.
 * @template T @param {() => Promise<T>} load @param {(result: T) => void} show
 */
export function newestOnly(load, show) {
  const takeTurn = turns();
  return async () => {
    const isNewest = takeTurn();
    const result = await load();
    if (isNewest()) show(result);
  };
}

/** Calls `action` once calls have stopped for a moment. @param {() => unknown} action */
export function debounced(action) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 200);
  };
}

// Keeping a page up to date.
import { ApiError } from "./api.js";
import { reload } from "./router.js";

const INTERVAL_MS = 3000;

/**
 * Calls `refresh` every few seconds while the tab is visible, until `signal` is aborted.
 * While it fails, the page keeps what it has and the header says so.
 * @param {AbortSignal} signal @param {() => Promise<unknown>} refresh
 */
export async function poll(signal, refresh) {
  signal.addEventListener("abort", () => document.body.classList.remove("stale"));
  for (;;) {
    await new Promise((wake) => setTimeout(wake, INTERVAL_MS));
    if (signal.aborted) return;
    if (document.hidden) continue;
    try {
      await refresh();
      document.body.classList.remove("stale");
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError)) throw error;
      if (error.status === 401 || error.code === "run_trashed") return reload();
      document.body.classList.add("stale");
    }
  }
}

/**
 * Wraps a loader so that only the newest call's result is shown, whichever answer comes first.
 * @template T @param {() => Promise<T>} load @param {(result: T) => void} show
 */
export function newestOnly(load, show) {
  let newest = 0;
  return async () => {
    const mine = ++newest;
    const result = await load();
    if (mine === newest) show(result);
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

// Which metric a run is judged by, and which direction is better, as the server decides them.
import { get } from "./api.js";

/**
 * Whether low or high values of a metric are better.
 * @param {string | null} project @param {string} name @param {AbortSignal} [signal] @returns {Promise<Mode>}
 */
export const directionOf = async (project, name, signal) =>
  (await get("/v1/metric-names", { project, name }, signal)).items[0].mode;

/**
 * @param {BestRule | null} rule The run's or the project's.
 * @param {string[]} names The metrics that it has.
 * @returns {{metric: string, mode: Mode}}
 */
export function scoring(rule, names) {
  const fallback = !names.includes("val_loss") && names.includes("eval_loss") ? "eval_loss" : "val_loss";
  return { metric: rule?.metric ?? fallback, mode: rule?.mode ?? "min" };
}

/** A member whose name a user chose, and so may be "constructor". @template T @param {Record<string, T>} object @param {string} name */
export const own = (object, name) => (Object.hasOwn(object, name) ? object[name] : undefined);

/** Losses first, since that is what people look for. @param {string[]} names @param {string} first */
export function inReadingOrder(names, first) {
  const rank = (/** @type {string} */ name) => (name === first ? 0 : /loss/i.test(name) ? 1 : 2);
  return names.toSorted((a, b) => rank(a) - rank(b));
}

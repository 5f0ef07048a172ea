// Which metric a run is judged by, as the server decides it for `best`.

/**
 * @param {BestRule | null} rule The run's or the project's.
 * @param {string[]} names The metrics that it has.
 * @returns {{metric: string, mode: "min" | "max"}}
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

// The fields of a retention policy.
import { h } from "../lib/dom.js";
import { splitList } from "../lib/format.js";
import { button, checkbox, field, iconButton } from "./controls.js";
import { rankingControl } from "./ranking.js";

const USUAL_INTERVAL = 1000;

/** @param {string} label @param {number | null | undefined} value @param {string} placeholder */
const countInput = (label, value, placeholder) =>
  h("input", { type: "number", min: 1, step: 1, value, placeholder, "aria-label": label });

/** @param {HTMLInputElement} input */
const countOf = (input) => (input.value ? Number(input.value) : undefined);

/** The dialog looks again after an `input` event. @param {Element} element */
const changed = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

/** @param {KeepPolicy} keep */
export function policyForm(keep) {
  const last = countInput("Last", keep.last, "none");
  const best = countInput("Best", keep.best, "none");
  const crash = countInput("Crash saves", keep.crash, "1");
  const full = countInput("Whole, with their optimizer", keep.full, "all");
  const unscored = h("input", { value: [keep.unscored ?? []].flat().join(", "), placeholder: "none" });
  const offSchedule = checkbox("Saves at steps that match no interval", { checked: keep.off_schedule });
  const intervals = h("div", { class: "stack" });

  /** @param {{steps: number, last?: number | null}} rule */
  function addInterval(rule) {
    const drop = iconButton("close", "Remove this interval", () => {
      row.remove();
      changed(intervals);
    });
    const inputs = [countInput("Interval", rule.steps, ""), countInput("How many", rule.last, "all")];
    inputs[0].required = true;
    const row = h("div", { class: "row" }, "Every", inputs[0], "steps, the last", inputs[1], drop);
    intervals.append(row);
    changed(intervals);
  }

  /** @returns {KeepPolicy} */
  function read() {
    const every = [...intervals.children].map((row) => {
      const [steps, count] = [...row.querySelectorAll("input")].map(countOf);
      if (steps === undefined) throw new Error("An interval needs its number of steps");
      return { steps, last: count };
    });
    const names = splitList(unscored.value);
    return {
      last: countOf(last),
      best: countOf(best),
      crash: countOf(crash),
      full: countOf(full),
      every: every.length ? every : undefined,
      off_schedule: offSchedule.querySelector("input")?.checked || undefined,
      unscored: names.length ? names : undefined,
    };
  }

  keep.every?.forEach(addInterval);
  const add = button("Add an interval", () => addInterval({ steps: USUAL_INTERVAL }), { icon: "plus" });
  const element = h(
    "fieldset",
    { class: "stack" },
    h("div", { class: "fields" }, field("Last", last), field("Best", best), field("Crash saves", crash)),
    intervals,
    h("div", { class: "row" }, add, offSchedule),
    field("Whole, with their optimizer", full, "The last this many. Older ones are slimmed to their weights."),
    field("Those that still lack these metrics", unscored, "With commas between them."),
  );
  return { element, read };
}

/**
 * What "best" goes by. `read` gives undefined until the user has chosen.
 * @param {string} project @param {{metric: string, mode: Mode}} present
 */
export function bestForm(project, present) {
  /** @type {BestRule | null | undefined} */
  let chosen;
  const ranking = rankingControl(project, "Best by", (metric, mode) => {
    chosen = metric ? { metric, mode } : null;
    changed(element);
  });
  ranking.set(present.metric, present.mode);
  const element = h("div", { class: "row" }, "Best by", ranking.nodes);
  return { element, read: () => ranking.settled().then(() => chosen) };
}

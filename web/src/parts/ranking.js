// Choosing a metric and a direction. Every page that ranks does it with this, and so by one rule.
import { get } from "../lib/api.js";
import { debounced, newestOnly } from "../lib/live.js";
import { directionOf } from "../lib/scores.js";
import { select, suggestingInput } from "./controls.js";
import { report } from "./states.js";

/** @type {[Mode, string][]} */
const MODES = [
  ["min", "Lowest first"],
  ["max", "Highest first"],
];

/**
 * A new metric brings its own direction, which the user can then flip.
 * @param {string | null} project @param {string} label @param {(metric: string, mode: Mode) => unknown} changed
 */
export function rankingControl(project, label, changed) {
  const metric = suggestingInput({ name: "metric", placeholder: label, "aria-label": label });
  const mode = select({ name: "mode", "aria-label": "Order" }, MODES, "min");
  const announce = () => changed(metric.input.value.trim(), /** @type {Mode} */ (mode.value));

  /** @param {string} name @param {Mode} direction */
  function set(name, direction) {
    metric.input.value = name;
    mode.value = direction;
    mode.hidden = !name;
  }

  const choose = newestOnly(
    async () => {
      const name = metric.input.value.trim();
      return name ? directionOf(project, name) : null;
    },
    (direction) => {
      mode.value = direction ?? "min";
      mode.hidden = !direction;
      announce();
    },
  );
  let choosing = Promise.resolve();
  const suggest = (/** @type {string} */ q) =>
    get("/v1/metric-names", { project, q }).then(
      (/** @type {Page<MetricName>} */ page) => metric.suggest(page.items.map((item) => item.name)),
      report,
    );
  metric.input.addEventListener("focus", () => suggest(""), { once: true });
  metric.input.addEventListener(
    "input",
    debounced(() => suggest(metric.input.value.trim())),
  );
  metric.input.addEventListener("change", () => (choosing = choose().catch(report)));
  mode.addEventListener("change", announce);
  return { nodes: [metric.nodes, mode], set, settled: () => choosing };
}

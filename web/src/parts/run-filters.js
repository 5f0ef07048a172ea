// Conditions on the config or the metrics of the listed runs, which are `where` in the URL.
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { iconButton } from "./controls.js";
import { explain } from "./states.js";

const EXAMPLE = "optimizer.lr>0.001";

export const conditions = () => new URLSearchParams(location.search).getAll("where");

/** The config keys that the conditions name. */
export const filteredKeys = () => [
  ...new Set(conditions().flatMap((text) => /^config\.([^"=!<>]+)/.exec(text)?.[1].trim() ?? [])),
];

/** @param {string | null} project @param {(where: string[]) => void} change */
export function runFilters(project, change) {
  const chips = h("div", { class: "row filters" });
  const input = h("input", { placeholder: `Filter: ${EXAMPLE}`, "aria-label": "Filter by config", size: 26 });

  /** @param {string[]} where @param {Child} [problem] */
  function show(where, problem) {
    /** @param {string} text */
    const chip = (text) => {
      const drop = iconButton("close", `Remove the filter ${text}`, () => set(where.filter((other) => other !== text)));
      return h("span", { class: "chip" }, h("code", {}, text), drop);
    };
    fill(chips, where.map(chip), problem);
  }

  /** @param {string[]} where */
  function set(where) {
    show(where);
    change(where);
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const text = input.value.trim();
    if (!text) return;
    const where = [...new Set([...conditions(), /^(config|m|last|min|max)\./.test(text) ? text : `config.${text}`])];
    try {
      await get("/v1/runs", { project, where, limit: 1 });
    } catch (error) {
      const help = h(
        "p",
        {},
        "Write a key of the config, or m. and a metric, and compare it: ",
        h("code", {}, EXAMPLE),
        " or ",
        h("code", {}, "m.val_loss<2"),
        ".",
      );
      return show(conditions(), explain(error, help));
    }
    input.value = "";
    set(where);
  }

  show(conditions());
  return { form: h("form", { onsubmit }, input), chips };
}

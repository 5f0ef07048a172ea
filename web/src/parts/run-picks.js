// The runs that are ticked for comparing. They last as long as the tab, and so survive paging and Back.
import { fill, h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { navigate } from "../lib/router.js";
import { compareUrl } from "../lib/urls.js";
import { button } from "./controls.js";

/** @param {string | null} project Each project's list has ticks of its own. */
export function runPicks(project) {
  const key = `ckptd.picks.${project ?? ""}`;
  /** @type {Set<string>} */
  const chosen = new Set(JSON.parse(sessionStorage.getItem(key) ?? "[]"));
  const element = h("span", { class: "row" });

  function clear() {
    chosen.clear();
    for (const box of document.querySelectorAll("input.pick")) /** @type {HTMLInputElement} */ (box).checked = false;
    changed();
  }

  function changed() {
    sessionStorage.setItem(key, JSON.stringify([...chosen]));
    const compare = button(`Compare ${counted(chosen.size, "run")}`, () => navigate(compareUrl(chosen)), {
      tone: "primary",
    });
    compare.title = [...chosen].join(", ");
    fill(element, chosen.size > 0 && [compare, button("Clear ticks", clear)]);
  }

  /** @param {string} name */
  function box(name) {
    const onchange = () => {
      if (!chosen.delete(name)) chosen.add(name);
      changed();
    };
    return h("input", {
      type: "checkbox",
      class: "pick",
      "aria-label": `Select ${name}`,
      checked: chosen.has(name),
      onchange,
    });
  }

  changed();
  return { element, box };
}

// Buttons, fields and tabs.
import { h } from "../lib/dom.js";
import { debounced } from "../lib/live.js";
import { here } from "../lib/router.js";
import { icon } from "./icons.js";
import { report, toast } from "./states.js";

/** @import {IconName} from "./icons.js" */
/** @import {Attributes} from "../lib/dom.js" */

/** Runs one `action` at a time, and reports its failure. @param {() => unknown} action */
export function guarded(action) {
  let running = false;
  return async () => {
    if (running) return;
    running = true;
    try {
      await action();
    } catch (error) {
      report(error);
    }
    running = false;
  };
}

/** @param {Child} label @param {() => unknown} action @param {{icon?: IconName, tone?: string}} options */
export function button(label, action, options = {}) {
  const attributes = { type: "button", class: options.tone, onclick: guarded(action) };
  return h("button", attributes, options.icon && icon(options.icon), label);
}

/** @param {IconName} name @param {string} label @param {() => unknown} action */
export function iconButton(name, label, action) {
  const attributes = { type: "button", class: "quiet", title: label, "aria-label": label, onclick: guarded(action) };
  return h("button", attributes, icon(name));
}

/** @param {string} text */
async function copy(text) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // Browsers offer the clipboard only over HTTPS and on localhost, and a cluster's registry is often neither.
    const focused = document.activeElement;
    const area = h("textarea", { class: "offscreen" }, text);
    (document.querySelector("dialog[open]") ?? document.body).append(area);
    area.select();
    document.execCommand("copy");
    area.remove();
    if (focused instanceof HTMLElement) focused.focus();
  }
  toast("Copied");
}

/** @param {string} what @param {string} text */
export const copyButton = (what, text) => iconButton("copy", `Copy ${what}`, () => copy(text));

/** @param {string} what @param {string} text */
export const snippet = (what, text) =>
  h("div", { class: "snippet" }, h("pre", { "aria-label": what }, text), copyButton(what, text));

/** @param {string} label @param {string} value @param {(value: string) => unknown} changed */
export function searchBox(label, value, changed) {
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, value });
  input.addEventListener(
    "input",
    debounced(() => input.isConnected && changed(input.value.trim())),
  );
  return input;
}

/** @param {Attributes} attributes @param {(readonly [string, string])[]} options @param {string} chosen */
export function select(attributes, options, chosen) {
  const items = options.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return h("select", attributes, items);
}

/** A text box with suggestions. @param {Attributes & {name: string}} attributes */
export function suggestingInput(attributes) {
  const list = h("datalist", { id: `${attributes.name}-suggestions` });
  const input = h("input", { ...attributes, list: list.id, autocomplete: "off" });
  /** @param {Iterable<string>} values */
  const suggest = (values) => {
    const known = new Set([...list.options].map((option) => option.value));
    for (const value of new Set(values)) if (!known.has(value)) list.append(h("option", { value }));
  };
  return { input, nodes: [input, list], suggest };
}

/** @param {string} label @param {Child} control @param {string} [help] */
export const field = (label, control, help) =>
  h("label", { class: "field" }, h("span", {}, label), control, help && h("small", {}, help));

/** @param {string} label @param {Attributes} attributes */
export const checkbox = (label, attributes) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", ...attributes }), label);

/**
 * Links that set `tab` in the URL. The first is the default, and one without a label is left out.
 * @template {string} T @param {URLSearchParams} query @param {Record<T, string | false>} labels
 */
export function tabs(query, labels) {
  const names = /** @type {T[]} */ (Object.keys(labels)).filter((name) => labels[name]);
  const chosen = names.find((name) => name === query.get("tab")) ?? names[0];
  const links = names.map((name) => {
    const href = () => here({ tab: name === names[0] ? null : name, cursor: null });
    // The rest of the URL changes as the page is used.
    const update = (/** @type {Event & {target: Element}} */ event) => event.target.setAttribute("href", href());
    const attributes = { href: href(), "aria-current": name === chosen && "page", onclick: update, onfocus: update };
    return h("a", attributes, labels[name]);
  });
  return { chosen, bar: h("nav", { class: "tabs", "aria-label": "Sections" }, links) };
}

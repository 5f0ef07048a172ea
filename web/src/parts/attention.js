// "Does anything need me?": the runs in trouble, each with its reasons.
import { sentence } from "../lib/advice.js";
import { get, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, integer } from "../lib/format.js";
import { livePart } from "../lib/live.js";
import { can } from "../lib/session.js";
import { fullName, runApi, runUrl } from "../lib/urls.js";
import { button } from "./controls.js";
import { age, badge, card, muted } from "./layout.js";
import { remark } from "./states.js";
import { table } from "./table.js";

const AT_FIRST = 5;
const AT_ONCE = 200;
const MILD = ["stalled", "doubted"];

/** @typedef {Page<Trouble> & {count: number}} Troubles */

/** @param {Trouble["reasons"][0]} reason */
export const reasonLine = ({ code, message }) => [
  badge(code, MILD.includes(code) ? "warn" : "bad"),
  " ",
  sentence(message),
];

/** @param {Trouble} trouble @param {Refresh} done */
function dismissal(trouble, done) {
  const dismiss = button("Dismiss", () => send("POST", `${runApi(trouble)}/dismiss`, { seq: trouble.seq }).then(done));
  dismiss.ariaLabel = `Dismiss ${fullName(trouble)}`;
  dismiss.title = "Hides this for everybody, until something new goes wrong";
  return can("write", trouble.project) && dismiss;
}

/** @param {string | null} project @param {AbortSignal} signal */
export function attention(project, signal) {
  let wanted = AT_FIRST;

  async function load() {
    /** @type {Troubles} */
    const all = await get("/v1/attention", { project, limit: Math.min(wanted, AT_ONCE) }, signal);
    while (all.next && all.items.length < wanted) {
      const page = await get("/v1/attention", { project, limit: AT_ONCE, cursor: all.next }, signal);
      all.items.push(...page.items);
      all.next = page.next;
    }
    return all;
  }

  /** @param {Troubles} troubles @param {Refresh} refresh */
  function render({ items, count }, refresh) {
    if (!items.length) return !project && remark("info", "No run needs attention.");
    const rows = table(
      [
        {
          title: "Run",
          class: "wrap",
          cell: (row) => h("a", { href: runUrl(row) }, project ? row.run : fullName(row)),
        },
        { title: "Why", class: "wrap", cell: (row) => row.reasons.map((reason) => h("div", {}, reasonLine(reason))) },
        { title: "Since", class: "number", cell: (row) => muted(age(row.reasons[0]?.at)) },
        { title: "", class: "actions", cell: (row) => dismissal(row, refresh) },
      ],
      items,
    );
    const more = button("Show more", () => {
      wanted = items.length + AT_ONCE;
      return refresh();
    });
    const pager = h("div", { class: "pager" }, `${integer(items.length)} of ${integer(count)}`, more);
    return card(
      "Needs attention",
      badge(counted(count, "run"), "bad"),
      h("div", { class: "stacked" }, rows),
      count > items.length && pager,
    );
  }

  return livePart(signal, load, render, ({ items }) => items.map((item) => [fullName(item), item.reasons.length]));
}

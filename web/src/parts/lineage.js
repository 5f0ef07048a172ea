// What a checkpoint or a run was made from.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { integer } from "../lib/format.js";
import { checkpointApi, diffUrl, fullName, locatorOf, parseLocator, refUrl } from "../lib/urls.js";
import { age, badge, muted, padded } from "./layout.js";
import { paged } from "./table.js";

const RELATIONS = { source: "Copied from", parent: "Trained from" };
const HIDDEN = "a project that you may not read";

/** @param {RunName & {step: number}} checkpoint */
const placeOf = (checkpoint) => `${fullName(checkpoint)} at step ${integer(checkpoint.step)}`;

/** @param {RunName & {id: string | null, step: number}} checkpoint */
export const placeLink = (checkpoint) => h("a", { href: refUrl(checkpoint, checkpoint.id ?? "") }, placeOf(checkpoint));

/** @param {Ancestor} ancestor */
export function ancestorLink(ancestor) {
  if (!ancestor || "hidden" in ancestor) return ancestor && muted(HIDDEN);
  return placeLink(ancestor);
}

/** @param {NonNullable<Run["parent"]>} parent */
export function parentLink(parent) {
  if (typeof parent !== "string") return muted(HIDDEN);
  if (parent.startsWith("hub:")) return ["the Hub's ", h("code", {}, parent.slice(4))];
  const { ref, ...run } = parseLocator(parent);
  return h("a", { href: refUrl(run, ref) }, `${fullName(run)}@${ref.slice(0, 8)}`);
}

/** @param {Checkpoint} checkpoint @param {LineageItem} item */
function ancestor(checkpoint, item) {
  if ("hidden" in item) return ["Made from ", muted(HIDDEN)];
  if ("repo" in item) {
    const commit = item.commit && item.commit !== item.revision && muted(` (commit ${item.commit.slice(0, 8)})`);
    return [RELATIONS.parent, " the Hub's ", h("code", {}, `${item.repo}@${item.revision}`), commit];
  }
  const isGone = item.state === "gone";
  const difference = h("a", { href: diffUrl(locatorOf(checkpoint), locatorOf(item)) }, "what changed");
  return [
    RELATIONS[item.relation ?? "parent"],
    " ",
    isGone ? placeOf(item) : placeLink(item),
    item.state !== "complete" && [" ", badge(item.state === "trashed" ? "in the trash" : item.state)],
    h(
      "div",
      { class: "muted" },
      "Saved ",
      age(item.created_at),
      ` by ${item.saved_by}`,
      !isGone && [" · ", difference],
    ),
  ];
}

/** @param {Checkpoint} checkpoint @param {AbortSignal} signal */
export async function lineage(checkpoint, signal) {
  /** @type {Page<LineageItem>} */
  const { items } = await get(`${checkpointApi(checkpoint)}/lineage`, {}, signal);
  if (items.length < 2) return padded(muted("Nothing is recorded that it was made from."));
  const list = (/** @type {LineageItem[]} */ shown) =>
    h(
      "ol",
      { class: "lineage" },
      shown.map((item) => h("li", {}, ancestor(checkpoint, item))),
    );
  return paged(20).show(items.slice(1), list);
}

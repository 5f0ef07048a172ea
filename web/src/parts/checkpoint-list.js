// A run's checkpoints as a table.
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { own } from "../lib/scores.js";
import { can } from "../lib/session.js";
import { checkpointApi, checkpointUrl, refUrl } from "../lib/urls.js";
import { checkpointBadges, draftLacks } from "./badges.js";
import { remove, restore } from "./checkpoint-actions.js";
import { button, iconButton } from "./controls.js";
import { checkedLink } from "./downloads.js";
import { icon } from "./icons.js";
import { age, clipped, muted } from "./layout.js";
import { ancestorLink } from "./lineage.js";
import { table } from "./table.js";
import { editTags } from "./tags.js";

const RANGES_SHOWN = 12;
const TRASH_CAUSES = new Map([
  ["deleted", "Deleted"],
  ["retention", "Removed by retention"],
  ["superseded", "Replaced"],
]);

/** @param {Checkpoint} checkpoint */
export const stepLink = (checkpoint) =>
  h("a", { class: "name", href: checkpointUrl(checkpoint) }, format.integer(checkpoint.step));

/** @param {string | undefined} cause @param {string | undefined} time */
export const trashCause = (cause, time) => [TRASH_CAUSES.get(cause ?? "") ?? "Trashed", " ", age(time)];

/** Trash past its time stays until the next garbage collection. @param {string | undefined} time */
export const expiry = (time) => (time && Date.parse(time) < Date.now() + 60_000 ? "at the next cleanup" : age(time));

/** @param {Checkpoint} checkpoint */
export const trashFate = ({ trash_cause, trashed_at, expires_at }) => [
  trashCause(trash_cause, trashed_at),
  ", and goes for good ",
  expiry(expires_at),
];

/** @param {Checkpoint} checkpoint */
function fate(checkpoint) {
  const { state, keep, why, to_slim, why_whole, doubts } = checkpoint;
  if (state === "draft") return h("span", { class: "warn-text" }, draftLacks(checkpoint, RANGES_SHOWN));
  if (state === "trashed") return muted(trashFate(checkpoint));
  return [
    keep ? muted(why) : h("span", { class: "warn-text" }, "Goes next: ", why),
    to_slim && muted("; will be slimmed"),
    why_whole && muted("; stays whole: ", why_whole),
    doubts.map(({ message }) => h("div", { class: "warn-text" }, "Doubt: ", message)),
  ];
}

/** Where a release came from, and what was said of it. @param {Checkpoint} version */
const origin = ({ source, meta, saved_by }) => [
  source ? ancestorLink(source) : muted(`Saved by ${saved_by}`),
  typeof meta.note === "string" && h("div", { class: "excerpt" }, meta.note),
];

/** @param {Checkpoint} checkpoint @param {Refresh} changed */
function actions(checkpoint, changed) {
  const step = `step ${checkpoint.step}`;
  const isComplete = checkpoint.state === "complete";
  const href = `${checkpointApi(checkpoint)}/${checkpoint.file_count === 1 ? "file" : "tar"}`;
  const label = `Download ${step}`;
  const download = checkedLink(href, { class: "button quiet", title: label, "aria-label": label }, icon("download"));
  if (!can("write", checkpoint.project)) return isComplete && download;
  if (checkpoint.slimmed_to) return h("a", { href: refUrl(checkpoint, checkpoint.slimmed_to) }, "Now slim");
  if (checkpoint.state === "trashed") return button("Restore", () => restore(checkpoint, changed), { icon: "restore" });
  return [
    isComplete && [download, iconButton("tag", `Tag ${step}`, () => editTags(checkpoint, changed))],
    iconButton("trash", `Delete ${step}`, () => remove(checkpoint, changed)),
  ];
}

/** @param {Checkpoint[]} checkpoints @param {string} metric @param {Refresh} changed */
export function checkpointTable(checkpoints, metric, changed, versioned = false) {
  return table(
    [
      { title: versioned ? "Version" : "Step", class: "number tight", cell: stepLink },
      { title: "Marks", cell: checkpointBadges },
      { title: clipped(metric), class: "number", cell: (row) => format.metric(own(row.metrics, metric)) },
      versioned
        ? { title: "From", class: "wrap", cell: origin }
        : { title: "Attempt", cell: (row) => muted(clipped(row.attempt)) },
      { title: "Files", class: "number", cell: (row) => format.integer(row.file_count) },
      { title: "Size", class: "number", cell: (row) => format.bytes(row.size) },
      { title: "Saved", class: "number", cell: (row) => muted(age(row.created_at)) },
      { title: "Why it is here", class: "wrap", cell: fate },
      { title: "", class: "actions", cell: (row) => actions(row, changed) },
    ],
    checkpoints,
    (row) => row.abandoned && "dim",
  );
}

// A run's checkpoints as a table.
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { own } from "../lib/scores.js";
import { can } from "../lib/session.js";
import { checkpointApi, checkpointUrl } from "../lib/urls.js";
import { checkpointBadges, draftLacks } from "./badges.js";
import { editTags, remove, restore } from "./checkpoint-actions.js";
import { button, iconButton } from "./controls.js";
import { icon } from "./icons.js";
import { age, muted } from "./layout.js";
import { table } from "./table.js";

const TRASH_CAUSES = new Map([
  ["deleted", "Deleted"],
  ["retention", "Removed by retention"],
  ["superseded", "Superseded"],
]);

/** @param {Checkpoint} checkpoint */
export const stepLink = (checkpoint) =>
  h("a", { class: "name", href: checkpointUrl(checkpoint) }, format.integer(checkpoint.step));

/** @param {Checkpoint} checkpoint */
export const trashCause = (checkpoint) => [
  TRASH_CAUSES.get(checkpoint.trash_cause ?? "") ?? "Trashed",
  " ",
  age(checkpoint.trashed_at),
];

/** @param {Checkpoint} checkpoint */
function fate(checkpoint) {
  if (checkpoint.state === "draft") return h("span", { class: "warn-text" }, draftLacks(checkpoint));
  if (checkpoint.state === "trashed") return muted(trashCause(checkpoint));
  return checkpoint.keep ? muted(checkpoint.why) : h("span", { class: "warn-text" }, "Goes next: ", checkpoint.why);
}

/** @param {Checkpoint} checkpoint @param {() => Promise<unknown>} changed */
function actions(checkpoint, changed) {
  const step = `step ${checkpoint.step}`;
  const isComplete = checkpoint.state === "complete";
  const href = `${checkpointApi(checkpoint)}/${checkpoint.file_count === 1 ? "file" : "tar"}`;
  const label = `Download ${step}`;
  const download = h("a", { class: "button quiet", href, download: true, title: label, "aria-label": label });
  download.append(icon("download"));
  if (!can("write", checkpoint.project)) return isComplete && download;
  if (checkpoint.state === "trashed") return button("Restore", () => restore(checkpoint, changed), { icon: "restore" });
  return [
    isComplete && [download, iconButton("tag", `Tag ${step}`, () => editTags(checkpoint, changed))],
    iconButton("trash", `Delete ${step}`, () => remove(checkpoint, changed)),
  ];
}

/** @param {Checkpoint[]} checkpoints @param {string} metric @param {() => Promise<unknown>} changed */
export function checkpointTable(checkpoints, metric, changed) {
  return table(
    [
      { title: "Step", class: "number tight", cell: stepLink },
      { title: "Marks", cell: checkpointBadges },
      { title: metric, class: "number", cell: (row) => format.metric(own(row.metrics, metric)) },
      { title: "Attempt", cell: (row) => muted(row.attempt) },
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

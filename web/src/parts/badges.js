// The marks that say what state a run or a checkpoint is in.
import { h } from "../lib/dom.js";
import { counted, NONE } from "../lib/format.js";
import { badge, muted } from "./layout.js";

const STATUS_TONES = new Map([
  ["running", "info"],
  ["finished", "good"],
  ["failed", "bad"],
  ["crashed", "bad"],
  ["preempted", "warn"],
]);
const RANKS_SHOWN = 8;

/** @param {Run} run */
export function runStatus(run) {
  if (run.state === "trashed") return badge("in the trash", "warn");
  return run.status ? h("span", { class: `status ${STATUS_TONES.get(run.status) ?? ""}` }, run.status) : muted(NONE);
}

/** @param {Checkpoint} checkpoint */
export function checkpointBadges(checkpoint) {
  const { reasons = [], state, health } = checkpoint;
  return h(
    "span",
    { class: "badges" },
    reasons.includes("latest") && badge("latest", "info"),
    reasons.includes("best") && badge("best", "good"),
    state === "draft" && badge("draft", "warn"),
    state === "trashed" && badge("in the trash", "warn"),
    health === "nan" && badge("NaN", "bad", "A tensor holds NaN"),
    health === "damaged" && badge("damaged", "bad", "Stored bytes are lost or changed"),
    checkpoint.kind === "crash" && badge("crash save", "warn"),
    checkpoint.kind === "extra" && badge("extra", "", "A side product, which no job resumes from"),
    checkpoint.visitor && badge("visitor", "", "It was saved beside the running job, so restarts pass over it"),
    checkpoint.slim && badge("slim", "", "It has its weights, but no optimizer"),
    checkpoint.abandoned && badge("abandoned", "", "A later attempt resumed from before it"),
    checkpoint.superseded && badge("superseded", "", "It was replaced or appended to"),
    checkpoint.tags.map((tag) => badge(tag, "tag", "A tag")),
  );
}

/** What a draft still lacks. @param {Checkpoint} draft */
export function draftLacks(draft) {
  const ranks = draft.missing_ranks ?? [];
  if (ranks.length) {
    const listed = ranks.slice(0, RANKS_SHOWN).join(", ") + (ranks.length > RANKS_SHOWN ? ", …" : "");
    return `Waiting for rank${ranks.length > 1 ? "s" : ""} ${listed} of ${draft.world_size}`;
  }
  const missing = (draft.expected_files ?? 0) - draft.file_count;
  if (missing > 0) return `Waiting for ${missing} of ${counted(draft.expected_files ?? 0, "file")}`;
  return `Has ${counted(draft.file_count, "file")}; waiting for a commit`;
}

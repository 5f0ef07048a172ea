// The marks that say what state a run or a checkpoint is in.
import { h } from "../lib/dom.js";
import { counted, listed, NONE, ranges } from "../lib/format.js";
import { badge, muted } from "./layout.js";

const STATUS_TONES = new Map([
  ["running", "info"],
  ["finished", "good"],
  ["failed", "bad"],
  ["crashed", "bad"],
  ["preempted", "warn"],
]);
const ACTIVITY_TONES = { running: "info", stalled: "warn", lost: "bad", ended: "" };

/** @param {string} text @param {string} [tone] @param {string} [title] */
const dotted = (text, tone = "", title) => h("span", { class: `status ${tone}`, title }, text);

/** What the heartbeats say comes before what the job last called itself, which a dead job cannot correct. @param {Run} run */
export function runStatus({ state, activity, status, versioned }) {
  if (state === "trashed") return badge("in the trash", "warn");
  if (versioned) return badge("releases", "good", "Its checkpoints are numbered versions");
  const isOutdated = activity !== null && status === "running";
  const own = status && !isOutdated ? status : null;
  if (!activity || (activity === "ended" && own)) return own ? dotted(own, STATUS_TONES.get(own)) : muted(NONE);
  return [dotted(activity, ACTIVITY_TONES[activity], "By its heartbeats"), own && muted(" · ", own)];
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
    checkpoint.doubts.length > 0 &&
      badge("in doubt", "warn", checkpoint.doubts.map(({ message }) => message).join("; ")),
    checkpoint.kind === "crash" && badge("crash save", "warn"),
    checkpoint.kind === "extra" && badge("extra", "", "No job resumes from it, and it stays until it is deleted"),
    checkpoint.visitor && badge("visitor", "", "It was saved beside the running job, so restarts pass over it"),
    checkpoint.slim && badge("slim", "", "It has its weights, but no optimizer"),
    checkpoint.abandoned && badge("abandoned", "", "A later attempt resumed from before it"),
    checkpoint.superseded && badge("replaced", "", "It was replaced or appended to"),
    checkpoint.tags.map((tag) => badge(tag, "tag", "A tag")),
  );
}

/** What a draft still lacks. @param {Checkpoint} draft @param {number} most How many ranges of ranks to name. */
export function draftLacks(draft, most = Infinity) {
  const ranks = draft.missing_ranks ?? [];
  if (ranks.length) return `Waiting for ${ranks.length} of ${draft.world_size} ranks: ${listed(ranges(ranks), most)}`;
  const missing = (draft.expected_files ?? 0) - draft.file_count;
  if (missing > 0) return `Waiting for ${missing} of ${counted(draft.expected_files ?? 0, "file")}`;
  return `Has ${counted(draft.file_count, "file")}; waiting for a commit`;
}

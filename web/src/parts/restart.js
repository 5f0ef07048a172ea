// What a restart of a run's job would do, in one sentence.
import { adviceFor, sentence } from "../lib/advice.js";
import { h } from "../lib/dom.js";
import { counted, integer } from "../lib/format.js";
import { checkpointUrl } from "../lib/urls.js";
import { age } from "./layout.js";
import { remark } from "./states.js";

/** @param {Checkpoint} checkpoint */
const link = (checkpoint) => h("a", { href: checkpointUrl(checkpoint) }, `step ${integer(checkpoint.step)}`);

/** @param {RunStatus} status */
export function restartNotice({ restart: { resume, error, weights_only, skipped = [] }, last_sound }) {
  if (error)
    return remark("bad", h("b", {}, "A restart would be refused"), `: ${error.message}. `, sentence(adviceFor(error)));
  if (!resume) return remark("info", "A restart would start afresh, as there is nothing to resume.");
  const doubts = resume.doubts.map(({ message }) => message).join("; ");
  return remark(
    doubts || skipped.length ? "warn" : "info",
    ["A restart would load ", weights_only && "only the weights of ", link(resume), ", saved ", age(resume.created_at)],
    skipped.length > 0 && `, passing over ${counted(skipped.length, "newer checkpoint")} with NaN or damage`,
    doubts && [`. That one is in doubt: ${doubts}`, last_sound && [". The last sound one is ", link(last_sound)]],
    ".",
  );
}

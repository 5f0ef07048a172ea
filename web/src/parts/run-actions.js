// Renaming, deleting and restoring a run.
import { getRun, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { navigate } from "../lib/router.js";
import { fullName, projectUrl, runApi, runUrl } from "../lib/urls.js";
import { withTags } from "./checkpoint-actions.js";
import { field } from "./controls.js";
import { openDialog, openPreview } from "./dialog.js";
import { remark } from "./states.js";
import { tagsOf } from "./tags.js";

/** @param {RunName} run */
export const restoreRun = (run) => send("POST", `${runApi(run)}/restore`);

/** @param {Run} run */
export function renameRun(run) {
  const help = "Links and a running job go on working under the old name. A job that restarts must use the new one.";
  openDialog({
    title: `Rename ${run.run}`,
    body: field("New name", h("input", { name: "to", required: true, value: run.run }), help),
    confirm: "Rename",
    submit: async (value) => navigate(runUrl(await send("POST", `${runApi(run)}/rename`, { to: value("to").trim() }))),
  });
}

/** @param {Run} run */
export const deleteRun = (run) =>
  openPreview({
    title: `Delete ${fullName(run)}?`,
    confirm: "Delete run",
    danger: true,
    override: ["Delete anyway", "awaited"],
    look: async () => {
      const [{ checkpoints, activity }, tags] = await Promise.all([getRun(runApi(run)), tagsOf(run)]);
      return { checkpoints, isRunning: activity === "running", tags: tags.map(({ tag }) => tag) };
    },
    show: ({ checkpoints, isRunning, tags }) => [
      h(
        "p",
        {},
        `It goes to the trash with its ${counted(checkpoints, "checkpoint")}, and can be restored until the trash expires.`,
      ),
      tags.length > 0 && remark("warn", `Its tags go with it: ${tags.join(", ")}.`),
      isRunning
        ? remark("warn", "Its job is running, and will fail.")
        : h("p", {}, "A job that still writes to it will fail."),
    ],
    submit: async ({ checkpoints, tags }, value) => {
      await send("DELETE", `${withTags(runApi(run), tags, value("force"))}&checkpoints=${checkpoints}`);
      await navigate(`${projectUrl(run.project)}?state=trashed`);
    },
  });

// Deleting, restoring and slimming a checkpoint. Each action calls `done` once the server has agreed.
import { sentence } from "../lib/advice.js";
import { get, hasCode, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, counted, integer } from "../lib/format.js";
import { navigate } from "../lib/router.js";
import { checkpointApi, checkpointUrl, refApi } from "../lib/urls.js";
import { button } from "./controls.js";
import { openPreview } from "./dialog.js";
import { remark, toast } from "./states.js";
import { paged } from "./table.js";

/** @param {RunName & {id: string | null, step: number | null}} checkpoint @param {Refresh} done */
export async function restore(checkpoint, done) {
  await send("POST", `${refApi(checkpoint, checkpoint.id ?? "")}/restore`).catch((error) => {
    if (!hasCode(error, "conflict")) throw error;
    throw new Error(`${sentence(error.message)} To keep this one too, open it and promote it to another step or run.`);
  });
  toast(`Step ${integer(checkpoint.step)} is restored`);
  await done();
}

/** The address that deletes something only if it has no tags but these. @param {string} path @param {string[]} tags */
export const withTags = (path, tags, force = "") =>
  `${path}?${new URLSearchParams({ tags: tags.join(","), force: force || "0" })}`;

/** @param {Checkpoint} draft @param {Refresh} done */
const dropDraft = (draft, done) =>
  openPreview({
    title: `Drop the draft of step ${integer(draft.step)}?`,
    confirm: "Drop",
    danger: true,
    look: async () => /** @type {Checkpoint} */ (await get(checkpointApi(draft))).file_count,
    show: (files) =>
      h(
        "p",
        {},
        `It has ${counted(files, "file")}. A draft cannot be restored, and a job that is still saving it will fail.`,
      ),
    submit: () => send("DELETE", checkpointApi(draft)).then(done),
  });

/** @param {Checkpoint} checkpoint @param {Refresh} done */
export function remove(checkpoint, done) {
  if (checkpoint.state === "draft") return dropDraft(checkpoint, done);
  const step = integer(checkpoint.step);
  const path = checkpointApi(checkpoint);
  return openPreview({
    title: `Delete step ${step}?`,
    body: h("p", {}, "It goes to the trash, and can be restored until the trash expires."),
    confirm: "Delete",
    danger: true,
    override: ["Delete anyway", "awaited", "tagged"],
    look: async () => /** @type {Checkpoint} */ (await get(path)).tags,
    show: (tags) => tags.length > 0 && remark("warn", `Its tags go with it: ${tags.join(", ")}.`),
    submit: async (tags, value) => {
      await send("DELETE", withTags(path, tags, value("force")));
      toast(
        `Step ${step} is in the trash`,
        button("Undo", () => restore(checkpoint, done)),
      );
      await done();
    },
  });
}

/** @param {Checkpoint} checkpoint */
export function slim(checkpoint) {
  const path = `${checkpointApi(checkpoint)}/slim`;
  const list = (/** @type {string[]} */ files) =>
    h(
      "ul",
      {},
      files.map((file) => h("li", {}, h("code", {}, file))),
    );
  return openPreview({
    title: `Slim step ${integer(checkpoint.step)}?`,
    body: h("p", {}, "It keeps its weights and loses its optimizer. You can undo that until the trash expires."),
    confirm: "Slim",
    danger: true,
    look: async () => {
      /** @type {Checkpoint} */
      const plan = await send("POST", `${path}?dry_run=1`, undefined, { slow: true });
      if (plan.why_whole) throw new Error(`It stays whole: ${plan.why_whole}`);
      return { files: plan.dropped_files ?? [], saved: plan.saved_bytes ?? 0 };
    },
    show: ({ files, saved }) => [
      h("p", {}, `It gets ${bytes(saved)} smaller. These files go or are split:`),
      paged(10).show(files, list),
    ],
    submit: async () => navigate(checkpointUrl(await send("POST", path, undefined, { slow: true }))),
  });
}

/** @param {Checkpoint} checkpoint */
export const unslim = async (checkpoint) =>
  navigate(checkpointUrl(await send("POST", `${checkpointApi(checkpoint)}/unslim`)));

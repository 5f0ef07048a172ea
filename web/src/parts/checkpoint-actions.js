// Changing a checkpoint. Each action calls `done` once the server has agreed.
import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { integer, splitList } from "../lib/format.js";
import { navigate } from "../lib/router.js";
import { checkpointApi, checkpointUrl, runApi, withQuery } from "../lib/urls.js";
import { button, field, iconButton } from "./controls.js";
import { openDialog } from "./dialog.js";
import { toast } from "./states.js";

/** @param {Checkpoint} checkpoint @param {() => Promise<unknown>} done */
export function editTags(checkpoint, done) {
  const url = (/** @type {string} */ tag) => `${runApi(checkpoint)}/tags/${encodeURIComponent(tag)}`;
  const present = checkpoint.tags.map((tag) => {
    const remove = async () => {
      await send("DELETE", url(tag));
      chip.remove();
      await done();
    };
    const chip = h("span", { class: "chip" }, tag, iconButton("close", `Remove the tag ${tag}`, remove));
    return chip;
  });
  const input = h("input", { name: "tag", required: true, autofocus: true, placeholder: "prod" });
  openDialog({
    title: `Tag step ${integer(checkpoint.step)}`,
    body: [
      present.length > 0 && h("div", { class: "row" }, present),
      field("New tag", input, "A tag keeps its checkpoint from retention. One that is in use moves here."),
    ],
    confirm: "Add tag",
    submit: (value) => send("PUT", url(value("tag").trim()), { ref: checkpoint.id }).then(done),
  });
}

/** @param {Checkpoint} checkpoint */
export function promote(checkpoint) {
  openDialog({
    title: `Promote step ${integer(checkpoint.step)}`,
    body: [
      h("p", {}, `Copies it to another run of ${checkpoint.project}, with its metrics. No bytes are moved.`),
      field("To run", h("input", { name: "run", required: true, value: "release" }), "Created if need be."),
      field("As step", h("input", { name: "step", required: true, pattern: "[0-9]+", value: checkpoint.step })),
      field("Tags", h("input", { name: "tags", placeholder: "v1, prod" })),
    ],
    confirm: "Promote",
    submit: async (value) => {
      const url = `${runApi({ project: checkpoint.project, run: value("run").trim() })}/checkpoints/${value("step")}`;
      await navigate(checkpointUrl(await send("PUT", url, { from: checkpoint.id, tags: splitList(value("tags")) })));
    },
  });
}

/** @param {Checkpoint} checkpoint @param {() => Promise<unknown>} done */
export async function restore(checkpoint, done) {
  await send("POST", `${checkpointApi(checkpoint)}/restore`);
  toast(`Step ${integer(checkpoint.step)} is restored`);
  await done();
}

/** @param {Checkpoint} checkpoint @param {() => Promise<unknown>} done */
export function remove(checkpoint, done) {
  const { tags, state } = checkpoint;
  const step = integer(checkpoint.step);
  const isDraft = state === "draft";
  const consequence = isDraft
    ? "A draft cannot be restored, and a job that is still saving it will fail."
    : "It goes to the trash, and can be restored until the trash expires.";
  openDialog({
    title: isDraft ? `Drop the draft of step ${step}?` : `Delete step ${step}?`,
    body: [h("p", {}, consequence), tags.length > 0 && h("p", {}, `Its tags go with it: ${tags.join(", ")}.`)],
    confirm: isDraft ? "Drop" : "Delete",
    danger: true,
    submit: async () => {
      await send("DELETE", withQuery(checkpointApi(checkpoint), { force: tags.length && !isDraft ? 1 : null }));
      const undo = button("Undo", () => restore(checkpoint, done));
      if (!isDraft) toast(`Step ${step} is in the trash`, undo);
      await done();
    },
  });
}

// One checkpoint: its files and tensors, and how to get them.
import { get } from "../lib/api.js";
import { curlCommand, fileCommand, pretrainedCode, pullCommand } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { navigate, reload, remember } from "../lib/router.js";
import { can } from "../lib/session.js";
import { checkpointApi, checkpointUrl, fileApi, fullName, projectUrl, runApi, runUrl } from "../lib/urls.js";
import { checkpointBadges, draftLacks } from "../parts/badges.js";
import { editTags, promote, remove, restore } from "../parts/checkpoint-actions.js";
import { trashCause } from "../parts/checkpoint-list.js";
import { button, copyButton, downloadLink, searchBox, snippet } from "../parts/controls.js";
import { age, badge, card, facts, muted, padded, pageHead, stats } from "../parts/layout.js";
import { valuesCard } from "../parts/run-details.js";
import { deferred, empty, notice } from "../parts/states.js";
import { paged, table } from "../parts/table.js";
import { tensorTree } from "../parts/tensor-tree.js";

/** @param {Checkpoint} checkpoint */
function actions(checkpoint) {
  const { state } = checkpoint;
  const path = checkpointApi(checkpoint);
  const afterDelete = state === "draft" ? () => navigate(runUrl(checkpoint)) : reload;
  const changes = [
    state === "complete" && button("Tag", () => editTags(checkpoint, reload), { icon: "tag" }),
    state !== "draft" && button("Promote", () => promote(checkpoint), { icon: "promote" }),
    state === "trashed"
      ? button("Restore", () => restore(checkpoint, reload), { icon: "restore", tone: "primary" })
      : button("Delete", () => remove(checkpoint, afterDelete), { icon: "trash", tone: "danger" }),
  ];
  const downloads = [
    checkpoint.file_count === 1
      ? downloadLink("Download", `${path}/file`)
      : downloadLink("Download tar", `${path}/tar`),
    Boolean(checkpoint.meta.found?.parameters) && downloadLink("Weights only", `${path}/weights.safetensors`),
  ];
  return [state !== "draft" && downloads, can("write", checkpoint.project) && changes];
}

/** @param {Checkpoint} checkpoint */
function warnings(checkpoint) {
  const { state, health } = checkpoint;
  return [
    state === "draft" && notice("warn", `${draftLacks(checkpoint)}. A draft is never served.`),
    state === "trashed" && notice("warn", h("span", {}, trashCause(checkpoint), ". It stays until the trash expires.")),
    health === "damaged" && notice("bad", "Stored bytes are lost or changed. Uploading the same file again heals it."),
    checkpoint.meta.found?.warnings?.map((text) => notice(health === "nan" && /NaN/.test(text) ? "bad" : "warn", text)),
  ];
}

/** @param {Checkpoint} checkpoint @param {StoredFile[]} files */
function fileTable(checkpoint, files) {
  const isServed = checkpoint.state !== "draft";
  /** @param {StoredFile} file */
  const name = ({ path, damaged }) => [
    isServed ? h("a", { href: fileApi(checkpoint, path), download: true }, path) : path,
    damaged && [" ", badge("damaged", "bad")],
  ];
  /** @param {StoredFile} file */
  const digest = ({ path, sha256 }) => [
    h("code", { class: "muted", title: sha256 }, sha256.slice(0, 12)),
    copyButton(`the SHA-256 of ${path}`, sha256),
  ];
  /** @param {StoredFile} file */
  const command = ({ path }) => copyButton(`the curl line for ${path}`, fileCommand(checkpoint, path));
  return table(
    [
      { title: "Path", class: "wrap", cell: name },
      { title: "Size", class: "number", cell: (file) => format.bytes(file.size) },
      { title: "SHA-256", class: "actions", cell: digest },
      isServed && { title: "curl", class: "actions", cell: command },
    ],
    files,
  );
}

/** @param {Checkpoint} checkpoint @param {string} filter */
function filesCard(checkpoint, filter) {
  const pages = paged(25);
  /** @param {string} text */
  function show(text) {
    const files = (checkpoint.files ?? []).filter((file) => file.path.toLowerCase().includes(text.toLowerCase()));
    return pages.show(files, (shown) => (shown.length ? fileTable(checkpoint, shown) : empty("No file matches")));
  }
  const search = searchBox("Filter files", filter, (text) => {
    remember({ file: text });
    show(text);
  });
  return card("Files", search, show(filter));
}

/** @param {Checkpoint} checkpoint */
function commandsCard(checkpoint) {
  const commands = [
    ["curl", curlCommand(checkpoint)],
    ["ckpt pull", pullCommand(checkpoint)],
    ["from_pretrained", pretrainedCode(checkpoint)],
  ];
  const rows = commands.map(([name, text]) => [muted(name), snippet(name, text)]);
  const id = [
    h("code", { class: "muted", title: checkpoint.id }, "id ", checkpoint.id?.slice(0, 12)),
    copyButton("the id", checkpoint.id ?? ""),
  ];
  return card("Load these exact files", id, padded(h("div", { class: "commands" }, rows)));
}

/** @param {Checkpoint} checkpoint */
function figures(checkpoint) {
  const parameters = checkpoint.meta.found?.parameters;
  return stats([
    ["Size", format.bytes(checkpoint.size), format.counted(checkpoint.file_count, "file")],
    ["Parameters", parameters ? format.compact(parameters) : format.NONE, parameters ? format.integer(parameters) : ""],
    ["Health", { ok: "Healthy", nan: "Holds NaN", damaged: "Damaged" }[checkpoint.health], `${checkpoint.kind} save`],
    ["Saved", age(checkpoint.created_at), `by ${checkpoint.saved_by}`],
    ["Attempt", checkpoint.attempt],
  ]);
}

/** @param {Checkpoint} checkpoint */
function metricsCard({ metrics }) {
  /** @type {[string, Child][]} */
  const pairs = Object.entries(metrics).map(([name, value]) => [name, h("b", {}, format.metric(value))]);
  return pairs.length > 0 && card("Metrics", null, paged(25).show(pairs, facts));
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function checkpointPage({ params: [project, run, ref], query, signal }) {
  const path = `${runApi({ project, run })}/checkpoints/${encodeURIComponent(ref)}`;
  /** @type {Checkpoint} */
  const checkpoint = await get(path, { state: query.get("state"), attempt: query.get("attempt") }, signal);
  const isDraft = checkpoint.state === "draft";
  // A name such as `latest` moves. The address that is shared, or reloaded after a delete, must not.
  if (!isDraft && ref !== checkpoint.id) history.replaceState(null, "", checkpointUrl(checkpoint));

  const title = `Step ${format.integer(checkpoint.step)}`;
  /** @type {[string, string][]} */
  const trail = [
    ["Runs", "/ui/"],
    [project, projectUrl(project)],
    [run, runUrl(checkpoint)],
  ];
  const { found, ...meta } = checkpoint.meta;
  const left = [filesCard(checkpoint, query.get("file") ?? ""), metricsCard(checkpoint)];
  const right = [
    !isDraft && card("Tensors", null, deferred(tensorTree(checkpoint, signal))),
    Object.keys(meta).length > 0 && valuesCard("Meta", meta, ""),
    found?.config && valuesCard("Config found in the files", found.config, "It is empty."),
  ];
  const body = [
    pageHead({ title, trail, badges: checkpointBadges(checkpoint), actions: actions(checkpoint) }),
    warnings(checkpoint),
    figures(checkpoint),
    !isDraft && commandsCard(checkpoint),
    h("div", { class: "columns" }, h("div", { class: "sections" }, left), h("div", { class: "sections" }, right)),
  ];
  return { title: `${title} of ${fullName(checkpoint)}`, body };
}

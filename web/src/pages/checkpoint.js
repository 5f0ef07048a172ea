// One checkpoint: its files, tensors and lineage, and how to get it.
import { sentence } from "../lib/advice.js";
import { get, nullFor } from "../lib/api.js";
import { curlCommand, fileCommand, pretrainedCode, pullCommand } from "../lib/commands.js";
import { h, whenChanged } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { follow } from "../lib/live.js";
import { navigate, parameter, reload, remember } from "../lib/router.js";
import { can } from "../lib/session.js";
import {
  checkpointApi,
  checkpointUrl,
  diffUrl,
  fileApi,
  fullName,
  locatorOf,
  projectUrl,
  refApi,
  refUrl,
  runApi,
  runUrl,
} from "../lib/urls.js";
import { checkpointBadges, draftLacks } from "../parts/badges.js";
import { remove, restore, slim, unslim } from "../parts/checkpoint-actions.js";
import { trashFate } from "../parts/checkpoint-list.js";
import { button, copyButton, searchBox, snippet } from "../parts/controls.js";
import { checkedLink, downloadLink } from "../parts/downloads.js";
import { age, badge, card, facts, muted, padded, pageHead, stats } from "../parts/layout.js";
import { lineage } from "../parts/lineage.js";
import { promote, release } from "../parts/releasing.js";
import { valuesCard } from "../parts/run-details.js";
import { deferred, empty, remark } from "../parts/states.js";
import { paged, table } from "../parts/table.js";
import { editTags } from "../parts/tags.js";
import { tensorTree } from "../parts/tensor-tree.js";

/** @param {Checkpoint} checkpoint @param {Refresh} refresh */
function changes(checkpoint, refresh) {
  const { state } = checkpoint;
  const afterDelete = state === "draft" ? () => navigate(runUrl(checkpoint)) : refresh;
  if (checkpoint.slimmed_to) return null;
  const promotion = button("Promote", () => promote(checkpoint), { icon: "promote" });
  if (state === "trashed")
    return [promotion, button("Restore", () => restore(checkpoint, refresh), { icon: "restore", tone: "primary" })];
  return [
    state === "complete" && [
      button("Tag", () => editTags(checkpoint, refresh), { icon: "tag" }),
      promotion,
      checkpoint.slim ? button("Make whole", () => unslim(checkpoint)) : button("Slim", () => slim(checkpoint)),
    ],
    button("Delete", () => remove(checkpoint, afterDelete), { icon: "trash", tone: "danger" }),
  ];
}

/** No parameters are counted where the weights need a choice, as in a torch file with two networks. @param {Checkpoint} checkpoint */
const mayHaveWeights = ({ meta, files = [] }) =>
  Boolean(meta.found?.parameters) ||
  files.some(({ path }) => /\.(pt|pth|ckpt|safetensors|distcp)$|model.*\.bin$/.test(path));

/** @param {Checkpoint} checkpoint @param {string} title @param {Refresh} refresh */
function head(checkpoint, title, refresh) {
  const { project, run, state } = checkpoint;
  const path = checkpointApi(checkpoint);
  const reads = [
    checkpoint.file_count === 1
      ? downloadLink("Download", `${path}/file`)
      : downloadLink("Download tar", `${path}/tar`),
    mayHaveWeights(checkpoint) && downloadLink("Weights only", `${path}/weights.safetensors`),
    h("a", { class: "button", href: diffUrl(locatorOf(checkpoint), "") }, "Difference"),
  ];
  const actions = [
    state !== "draft" && reads,
    state === "complete" && can("write") && button("Release", () => release(checkpoint), { icon: "promote" }),
    can("write", project) && changes(checkpoint, refresh),
  ];
  /** @type {[string, string][]} */
  const trail = [
    ["Runs", "/ui/"],
    [project, projectUrl(project)],
    [run, runUrl(checkpoint)],
  ];
  return pageHead({ title, trail, badges: checkpointBadges(checkpoint), actions });
}

/** @param {Checkpoint} checkpoint */
function warnings(checkpoint) {
  const { state, health, slimmed_to, dropped_files = [] } = checkpoint;
  const successor = slimmed_to && h("a", { href: refUrl(checkpoint, slimmed_to) }, "the slim checkpoint");
  return [
    state === "draft" && remark("warn", `${draftLacks(checkpoint)}. A draft is never served.`),
    state === "trashed" && remark("warn", trashFate(checkpoint), "."),
    successor && remark("info", "It was slimmed. Its tags and scores are now on ", successor, "."),
    checkpoint.slim &&
      remark(
        "info",
        "It is slim: it has its weights, but no optimizer to resume with.",
        dropped_files.length > 0 && ` It lost ${format.listed(dropped_files, 20)}.`,
      ),
    health === "damaged" && remark("bad", "Stored bytes are lost or changed. Uploading the same file again heals it."),
    checkpoint.doubts.map(({ code, message }) =>
      remark("warn", badge(code.replaceAll("_", " "), "warn"), " ", sentence(message)),
    ),
    checkpoint.meta.found?.warnings?.map((text) => remark(health === "nan" && /NaN/.test(text) ? "bad" : "warn", text)),
  ];
}

/** @param {Checkpoint} checkpoint @param {StoredFile[]} files */
function fileTable(checkpoint, files) {
  const isServed = checkpoint.state !== "draft";
  /** @param {StoredFile} file */
  const name = ({ path, damaged }) => [
    isServed ? checkedLink(fileApi(checkpoint, path), {}, path) : path,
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

/** @param {Checkpoint} checkpoint */
function filesCard(checkpoint) {
  const filter = parameter("file");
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
  /** @type {[string, string | null][]} */
  const commands = [
    ["curl", curlCommand(checkpoint)],
    ["ckpt pull", pullCommand(checkpoint)],
    ["from_pretrained", pretrainedCode(checkpoint)],
  ];
  const rows = commands.map(([name, text]) => text && [muted(name), snippet(name, text)]);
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
    [
      "Health",
      { ok: checkpoint.doubts.length ? "In doubt" : "Healthy", nan: "Holds NaN", damaged: "Damaged" }[
        checkpoint.health
      ],
      `${checkpoint.kind} save`,
    ],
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

/** A draft that has become complete is found by its step. @param {Visit} visit @returns {Promise<Checkpoint>} */
async function find({ params: [project, run, ref], query, signal }) {
  const [path, attempt] = [refApi({ project, run }, ref), query.get("attempt")];
  const draft =
    query.has("state") &&
    (await get(path, { state: query.get("state"), attempt }, signal).catch(nullFor("no_such_ref")));
  return draft || get(path, { attempt }, signal);
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function checkpointPage(visit) {
  const { params, signal } = visit;
  /** @type {[Checkpoint, Run]} */
  const [first, run] = await Promise.all([
    find(visit),
    get(runApi({ project: params[0], run: params[1] }), {}, signal),
  ]);
  const title = `${run.versioned ? "Version" : "Step"} ${format.integer(first.step)}`;
  const isDraft = first.state === "draft";
  // A name such as `latest` moves. The address that is shared, or reloaded after a delete, must not.
  if (!isDraft && params[2] !== first.id) history.replaceState(null, "", checkpointUrl(first));

  const [top, files, metrics] = [h("div", { class: "sections" }), h("div"), h("div")];
  const [showTop, showFiles, showMetrics] = [top, files, metrics].map(whenChanged);
  const unshown = [first];
  const load = async () => unshown.pop() ?? (isDraft ? find(visit) : get(checkpointApi(first), {}, signal));
  await follow(signal, load, (/** @type {Checkpoint} */ checkpoint, refresh) => {
    if (isDraft && checkpoint.state !== "draft") return reload();
    showTop({ ...checkpoint, files: null }, () => [
      head(checkpoint, title, refresh),
      warnings(checkpoint),
      figures(checkpoint),
    ]);
    showFiles(checkpoint.files, () => filesCard(checkpoint));
    showMetrics(checkpoint.metrics, () => metricsCard(checkpoint));
  });

  const { found, ...meta } = first.meta;
  const right = [
    !isDraft && card("Lineage", null, deferred(lineage(first, signal))),
    !isDraft && card("Tensors", null, deferred(tensorTree(first, signal))),
    Object.keys(meta).length > 0 && valuesCard("Meta", meta, ""),
    found?.config && valuesCard("Config found in the files", found.config, "It is empty."),
  ];
  const columns = [[files, metrics], right].map((cards) => h("div", { class: "sections" }, cards));
  const body = [top, !isDraft && commandsCard(first), h("div", { class: "columns" }, columns)];
  return { title: `${title} of ${fullName(first)}`, body };
}

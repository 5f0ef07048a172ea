// One run: its curves and checkpoints, kept up to date, and its config, trash and history.
import { runCurves } from "../charts/run-curves.js";
import { ApiError, get, getAll, getRun, send } from "../lib/api.js";
import { logCommand, uploadCommand } from "../lib/commands.js";
import { h, whenChanged } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { poll } from "../lib/live.js";
import { navigate, reload } from "../lib/router.js";
import { inReadingOrder, own, scoring } from "../lib/scores.js";
import { can } from "../lib/session.js";
import { checkpointUrl, compareUrl, fullName, projectUrl, runApi } from "../lib/urls.js";
import { activity } from "../parts/activity.js";
import { runStatus } from "../parts/badges.js";
import { checkpointTable } from "../parts/checkpoint-list.js";
import { button, downloadLink, snippet, tabs } from "../parts/controls.js";
import { openDialog } from "../parts/dialog.js";
import { age, card, muted, pageHead, stats } from "../parts/layout.js";
import { describePolicy, editRetention } from "../parts/retention.js";
import { runDetails } from "../parts/run-details.js";
import { empty, notice } from "../parts/states.js";
import { cursorPager, paged } from "../parts/table.js";

/**
 * @typedef {object} Snapshot
 * @property {Run} run
 * @property {MetricNames} metrics
 * @property {Checkpoint[]} drafts
 * @property {Checkpoint[]} saved Oldest first, with retention's verdicts.
 * @property {string} version Changes when `saved` may have.
 */

/** @param {Run} run @param {Snapshot | null} previous @param {AbortSignal} signal @returns {Promise<Snapshot>} */
async function takeSnapshot(run, previous, signal) {
  const path = runApi(run);
  const [metrics, drafts, events] = await Promise.all([
    getAll(`${path}/metrics`, {}, signal),
    get(`${path}/checkpoints`, { state: "draft", order: "desc" }, signal),
    get(`${path}/events`, { limit: 1 }, signal),
  ]);
  // The verdicts cover every checkpoint, which can be megabytes, so they are fetched only after a change.
  const score = metrics.items.find((/** @type {MetricSummary} */ item) => item.name === scoreName(run, metrics));
  const version = JSON.stringify([run.checkpoints, run.latest, run.keep, run.best, events.items, score]);
  const saved = previous?.version === version ? previous.saved : (await get(`${path}/retention`, {}, signal)).items;
  return { run, metrics, drafts: drafts.items, saved, version };
}

const namesOf = (/** @type {MetricNames} */ metrics) => metrics.items.map((item) => item.name);
const scoreName = (/** @type {Run} */ run, /** @type {MetricNames} */ metrics) =>
  scoring(run.best, namesOf(metrics)).metric;

/** @param {Run} run */
function deleteRun(run) {
  openDialog({
    title: `Delete ${fullName(run)}?`,
    body: h(
      "p",
      {},
      `It goes to the trash with its ${format.counted(run.checkpoints, "checkpoint")} and their tags, and can be `,
      "restored until the trash expires. A job that still writes to it will fail.",
    ),
    confirm: "Delete run",
    danger: true,
    submit: () =>
      send("DELETE", `${runApi(run)}?force=1`).then(() => navigate(`${projectUrl(run.project)}?state=trashed`)),
  });
}

/** @param {RunName} run @returns {[string, string][]} */
const trailOf = (run) => [
  ["Runs", "/ui/"],
  [run.project, projectUrl(run.project)],
];

/** @param {Run} run */
function head(run) {
  const actions = [
    h("a", { class: "button", href: compareUrl([fullName(run)]) }, "Compare"),
    downloadLink("Metrics as CSV", `${runApi(run)}/metrics?format=csv`),
    can("write", run.project) && button("Delete run", () => deleteRun(run), { icon: "trash", tone: "danger" }),
  ];
  return pageHead({
    title: run.run,
    notes: run.notes,
    trail: trailOf(run),
    badges: run.status && runStatus(run),
    actions,
  });
}

/** @param {Snapshot} snapshot */
function figures({ run, metrics, saved, drafts }) {
  const name = scoreName(run, metrics);
  const [best, latest] = ["best", "latest"].map((ref) => saved.find((item) => item.reasons?.includes(ref)));
  /** @param {Checkpoint | undefined} checkpoint @param {string} text */
  const link = (checkpoint, text) => (checkpoint ? h("a", { href: checkpointUrl(checkpoint) }, text) : format.NONE);
  const score = format.metric(best && own(best.metrics, name));
  return stats([
    [
      "Last step",
      format.integer(metrics.attempts.at(-1)?.last_step ?? latest?.step),
      ["updated ", age(run.updated_at)],
    ],
    [`Best ${name}`, link(best, score), best && `at step ${format.integer(best.step)}`],
    ["Latest checkpoint", link(latest, format.integer(latest?.step)), latest && ["saved ", age(latest.created_at)]],
    [
      "Checkpoints",
      format.integer(run.checkpoints),
      drafts.length > 0 && `and ${format.counted(drafts.length, "draft")}`,
    ],
    ["Size", format.bytes(run.size), format.counted(run.attempts?.length ?? 0, "attempt")],
  ]);
}

/** The curves and the checkpoints. @param {Run} first @param {Visit} visit @param {() => Promise<unknown>} changed */
function overview(first, visit, changed) {
  const curves = runCurves(first, visit);
  const [curvesPlace, listPlace] = [h("div"), h("div")];
  const [showCurves, showList] = [whenChanged(curvesPlace), whenChanged(listPlace)];
  const pages = paged(25);
  let drawn = "";

  /** @param {Snapshot} snapshot */
  function list({ run, metrics, drafts, saved }) {
    const rows = [...drafts, ...saved.toReversed()];
    const edit =
      can("write", run.project) && button("Edit retention", () => editRetention(run, changed), { icon: "edit" });
    const content = rows.length
      ? pages.show(rows, (shown) => checkpointTable(shown, scoreName(run, metrics), changed))
      : empty("No checkpoints yet", snippet("the upload command", uploadCommand(run)));
    return card("Checkpoints", [muted(describePolicy(run)), edit], content);
  }

  /** @param {Snapshot} snapshot */
  async function show(snapshot) {
    const { run, metrics, drafts, saved, version } = snapshot;
    const names = inReadingOrder(namesOf(metrics), scoreName(run, metrics));
    const none = () => card("Curves", null, empty("No metrics yet", snippet("the logging command", logCommand(run))));
    showList([version, drafts], () => list(snapshot));
    showCurves(names.length > 0, () => (names.length ? curves.element : none()));
    const wanted = JSON.stringify([metrics, version]);
    if (wanted !== drawn) await curves.update(names, metrics.attempts, saved);
    drawn = wanted;
  }

  return { body: [curvesPlace, listPlace], show };
}

/** @param {Snapshot} snapshot @param {Visit} visit */
async function trash({ run, metrics }, { query, signal }) {
  const asked = { state: "trashed", order: "desc", limit: 50, cursor: query.get("cursor") };
  /** @type {Page<Checkpoint>} */
  const page = await get(`${runApi(run)}/checkpoints`, asked, signal);
  if (!page.items.length) return card("Trash", null, empty("The trash is empty"));
  return card("Trash", null, checkpointTable(page.items, scoreName(run, metrics), reload), cursorPager(page.next));
}

/** @param {RunName} run @returns {View} */
function trashedRun(run) {
  const restore = button("Restore run", () => send("POST", `${runApi(run)}/restore`).then(reload), { icon: "restore" });
  const text = h("span", {}, "This run is in the trash, and will be removed for good when the trash expires.");
  return {
    title: fullName(run),
    body: [
      pageHead({ title: run.run, trail: trailOf(run) }),
      notice("warn", text, can("write", run.project) && restore),
    ],
  };
}

/** @param {Run} first @param {Visit} visit @returns {Promise<View>} */
async function activeRun(first, visit) {
  const { signal } = visit;
  const path = runApi(first);

  const labels = { overview: "Overview", config: "Config and notes", trash: "Trash", activity: "Activity" };
  const { chosen, bar } = tabs(visit.query, labels);
  const [headPlace, figuresPlace] = [h("div"), h("div")];
  const [showHead, showFigures] = [whenChanged(headPlace), whenChanged(figuresPlace)];
  const live = chosen === "overview" ? overview(first, visit, refresh) : null;
  let snapshot = await takeSnapshot(first, null, signal);

  async function show() {
    const { run, metrics, drafts, version } = snapshot;
    showHead([run.status, run.checkpoints, run.notes], () => head(run));
    showFigures([run, metrics.attempts, drafts.length, version], () => figures(snapshot));
    await live?.show(snapshot);
  }

  async function refresh() {
    if (signal.aborted) return reload(); // an Undo can outlive its page
    snapshot = await takeSnapshot(await getRun(path, signal), snapshot, signal);
    await show();
  }

  const sections = {
    overview: () => live?.body,
    config: () => runDetails(first, reload),
    trash: () => trash(snapshot, visit),
    activity: () => activity(path, visit),
  };
  const [section] = await Promise.all([sections[chosen](), show()]);
  poll(signal, refresh);
  return { title: fullName(first), body: [headPlace, figuresPlace, bar, section] };
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function runPage(visit) {
  const [project, run] = visit.params;
  try {
    return await activeRun(await getRun(runApi({ project, run }), visit.signal), visit);
  } catch (error) {
    if (error instanceof ApiError && error.code === "run_trashed") return trashedRun({ project, run });
    throw error;
  }
}

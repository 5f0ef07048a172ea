// One run: what a restart would do, its curves and checkpoints, and its attempts, tags, config, trash and history.
import { runCurves } from "../charts/run-curves.js";
import { getRun, nullFor } from "../lib/api.js";
import { logCommand, uploadCommand } from "../lib/commands.js";
import { h, whenChanged } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { follow, livePart } from "../lib/live.js";
import { reload } from "../lib/router.js";
import { inReadingOrder, own, scoring } from "../lib/scores.js";
import { can } from "../lib/session.js";
import { checkpointUrl, compareUrl, fullName, projectUrl, runApi, runUrl, storageUrl } from "../lib/urls.js";
import { reasonLine } from "../parts/attention.js";
import { runStatus } from "../parts/badges.js";
import { checkpointTable } from "../parts/checkpoint-list.js";
import { button, snippet, tabs } from "../parts/controls.js";
import { eventList } from "../parts/events.js";
import { icon } from "../parts/icons.js";
import { age, card, muted, pageHead, stats } from "../parts/layout.js";
import { parentLink } from "../parts/lineage.js";
import { restartNotice } from "../parts/restart.js";
import { describePolicy, editRetention } from "../parts/retention.js";
import { deleteRun, renameRun, restoreRun } from "../parts/run-actions.js";
import { attemptsCard, notesCard, valuesCard } from "../parts/run-details.js";
import { snapshots } from "../parts/run-snapshot.js";
import { empty, notice, remark } from "../parts/states.js";
import { cursorPager, getPage, paged } from "../parts/table.js";
import { stepName, tagsSection } from "../parts/tags.js";

/** @import {Snapshot} from "../parts/run-snapshot.js" */
/** @typedef {{body: Child, show?: (snapshot: Snapshot, refresh: Refresh) => unknown}} Section */

/** @param {RunName} run @returns {[string, string][]} */
const trailOf = (run) => [
  ["Runs", "/ui/"],
  [run.project, projectUrl(run.project)],
];

/** @param {Run} run */
function head(run) {
  const actions = [
    h("a", { class: "button", href: compareUrl([fullName(run)]) }, "Compare"),
    h(
      "a",
      { class: "button", href: `${runApi(run)}/metrics?format=csv`, download: true },
      icon("download"),
      "Metrics as CSV",
    ),
    can("write", run.project) && [
      button("Rename", () => renameRun(run), { icon: "edit" }),
      button("Delete run", () => deleteRun(run), { icon: "trash", tone: "danger" }),
    ],
  ];
  const badges = [
    (run.status || run.activity || run.versioned) && h("span", {}, runStatus(run)),
    run.parent && muted("from ", parentLink(run.parent)),
  ];
  return pageHead({ title: run.run, notes: run.notes, trail: trailOf(run), badges, actions });
}

/** @param {Snapshot} snapshot */
const notices = ({ troubles, status }) => [
  // The sentence on restarts tells of a doubt.
  troubles.map((reason) => reason.code !== "doubted" && remark("bad", reasonLine(reason))),
  status && restartNotice(status),
];

/** @param {Snapshot} snapshot */
function figures({ run, status, metrics, score, saved, drafts }) {
  const [best, latest] = ["best", "latest"].map((ref) => saved.find((item) => item.reasons?.includes(ref)));
  /** @param {Checkpoint | undefined} checkpoint @param {string} text */
  const link = (checkpoint, text) => (checkpoint ? h("a", { href: checkpointUrl(checkpoint) }, text) : format.NONE);
  const lastSteps = [latest?.step, ...metrics.items.map((item) => item.last_step)].filter((step) => step != null);
  const lastStep = lastSteps.length ? lastSteps.reduce((a, b) => Math.max(a, b)) : null;
  const heard = status?.job ? ["heartbeat ", age(status.job.heartbeat_at)] : ["updated ", age(run.updated_at)];
  const slim = saved.filter((item) => item.slim).length;
  const others = [
    slim > 0 && `${format.integer(slim)} slim`,
    drafts.length > 0 && `and ${format.counted(drafts.length, "draft")}`,
  ];
  return stats([
    !run.versioned && ["Last step", format.integer(lastStep), heard],
    [
      "Best checkpoint",
      link(best, format.metric(best && own(best.metrics, score))),
      best && `${score} at ${stepName(best.step, run.versioned)}`,
    ],
    [
      run.versioned ? "Newest version" : "Latest checkpoint",
      link(latest, format.integer(latest?.step)),
      latest && ["saved ", age(latest.created_at)],
    ],
    [run.versioned ? "Versions" : "Checkpoints", format.integer(run.checkpoints), others.filter(Boolean).join(", ")],
    ["Size", h("a", { href: storageUrl({ project: run.project, run: run.run }) }, format.bytes(run.size))],
  ]);
}

/** The curves and the checkpoints. @param {Run} first @param {Visit} visit @returns {Section} */
function overview(first, visit) {
  const curves = runCurves(first, visit);
  const [curvesPlace, listPlace] = [h("div"), h("div")];
  const [showCurves, showList] = [whenChanged(curvesPlace), whenChanged(listPlace)];
  const pages = paged(25);
  let drawn = "";

  /** @param {Snapshot} snapshot @param {Refresh} changed */
  function list({ run, names, score, drafts, saved }, changed) {
    const rows = [...drafts, ...saved.toReversed()];
    const edit =
      can("write", run.project) && button("Edit retention", () => editRetention(run, names, changed), { icon: "edit" });
    const content = rows.length
      ? pages.show(rows, (shown) => checkpointTable(shown, score, changed, run.versioned))
      : empty("No checkpoints yet", !run.versioned && snippet("the upload command", uploadCommand(run)));
    return card(run.versioned ? "Versions" : "Checkpoints", [muted(describePolicy(run)), edit], content);
  }

  /** @param {Snapshot} snapshot @param {Refresh} refresh */
  async function show(snapshot, refresh) {
    const { run, metrics, names, score, drafts, saved, version } = snapshot;
    const none = () =>
      !run.versioned && card("Curves", null, empty("No metrics yet", snippet("the logging command", logCommand(run))));
    showList([version, drafts], () => list(snapshot, refresh));
    showCurves(names.length > 0, () => (names.length ? curves.element : none()));
    const wanted = JSON.stringify([metrics, version]);
    if (wanted !== drawn)
      await curves.update(inReadingOrder(names, score), metrics.attempts, run.attempts ?? [], saved);
    drawn = wanted;
  }

  return { body: first.versioned ? [listPlace, curvesPlace] : [curvesPlace, listPlace], show };
}

/** @returns {Section} */
function configAndNotes() {
  const [configPlace, notesPlace] = [h("div"), h("div")];
  const [showConfig, showNotes] = [whenChanged(configPlace), whenChanged(notesPlace)];
  return {
    body: h("div", { class: "columns" }, configPlace, notesPlace),
    show({ run }, refresh) {
      showConfig(run.config, () => valuesCard("Config", run.config, "No config was recorded."));
      showNotes(run.notes, () => notesCard(run, refresh));
    },
  };
}

/** @returns {Section} */
function attempts() {
  const body = h("div");
  const show = whenChanged(body);
  const pages = paged(25);
  return { body, show: ({ run }) => show(run.attempts, () => attemptsCard(run, pages)) };
}

/** @param {Run} run @param {AbortSignal} signal */
function trash(run, signal) {
  const load = () => getPage(`${runApi(run)}/checkpoints`, { state: "trashed", order: "desc", limit: 50 }, signal);
  const purging =
    can("admin", run.project) &&
    h("a", { href: storageUrl({ project: run.project, run: run.run, tab: "trash" }) }, "Free this space");
  /** @param {Page<Checkpoint>} page */
  function render({ items, next }) {
    if (!items.length) return card("Trash", null, empty("The trash is empty"));
    const { metric } = scoring(
      run.best,
      items.flatMap((item) => Object.keys(item.metrics)),
    );
    return card("Trash", purging, checkpointTable(items, metric, reload, run.versioned), cursorPager(next));
  }
  return livePart(signal, load, render, ({ items }) => items.map((/** @type {Checkpoint} */ item) => item.id));
}

/** @param {RunName} run @returns {View} */
function trashedRun(run) {
  const restore = button("Restore run", () => restoreRun(run).then(reload), { icon: "restore" });
  const when = h("a", { href: storageUrl({ ...run, tab: "trash" }) }, "when the trash expires");
  const text = h("span", {}, "This run is in the trash, and will be removed for good ", when, ".");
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
  const { chosen, bar } = tabs(visit.query, {
    overview: "Overview",
    attempts: !first.versioned && "Attempts",
    tags: "Tags",
    config: "Config and notes",
    trash: "Trash",
    activity: "Events",
  });
  /** @type {Record<typeof chosen, () => Section | Promise<Section>>} */
  const sections = {
    overview: () => overview(first, visit),
    attempts,
    tags: async () => ({ body: await tagsSection(first, signal) }),
    config: configAndNotes,
    trash: async () => ({ body: await trash(first, signal) }),
    activity: async () => ({ body: await eventList(runApi(first), signal) }),
  };
  const section = await sections[chosen]();
  const places = [h("div"), h("div", { class: "stack" }), h("div")];
  const [showHead, showNotices, showFigures] = places.map(whenChanged);

  /** @param {Snapshot} snapshot @param {Refresh} refresh */
  function show(snapshot, refresh) {
    const { run, status, troubles, metrics, drafts, version } = snapshot;
    showHead([run.run, run.status, run.activity, run.parent, run.notes], () => head(run));
    showNotices([troubles, status?.restart, status?.last_sound], () => notices(snapshot));
    showFigures([run, status?.job, metrics, drafts.length, version], () => figures(snapshot));
    return section.show?.(snapshot, refresh);
  }

  /** @param {Snapshot} snapshot */
  const rowsOf = ({ run, drafts, saved, troubles }) => [
    run.attempts?.length,
    drafts.length,
    saved.map(({ id }) => id),
    troubles.length,
  ];
  await follow(signal, snapshots(first, signal), show, rowsOf);
  return { title: fullName(first), body: [places, bar, section.body] };
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function runPage(visit) {
  const [project, run] = visit.params;
  const found = await getRun(runApi({ project, run }), visit.signal).catch(nullFor("run_trashed"));
  if (!found) return trashedRun({ project, run });
  if (found.run !== run) history.replaceState(null, "", runUrl(found) + location.search); // it was renamed
  return activeRun(found, visit);
}

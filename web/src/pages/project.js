// One project: its runs, its best checkpoints, and what happened in it.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { here, navigate } from "../lib/router.js";
import { own } from "../lib/scores.js";
import { projectApi, runUrl } from "../lib/urls.js";
import { activity } from "../parts/activity.js";
import { checkpointBadges } from "../parts/badges.js";
import { stepLink } from "../parts/checkpoint-list.js";
import { select, suggestingInput, tabs } from "../parts/controls.js";
import { age, card, muted, pageHead } from "../parts/layout.js";
import { runList } from "../parts/run-list.js";
import { empty } from "../parts/states.js";
import { cursorPager, table } from "../parts/table.js";

/** @param {string} project @param {Visit} visit */
async function leaderboard(project, { query, signal }) {
  const asked = { metric: query.get("metric"), mode: query.get("mode"), cursor: query.get("cursor") };
  /** @type {Page<Checkpoint> & {metric: string, mode: string}} */
  const page = await get(`${projectApi(project)}/best`, { ...asked, limit: 50 }, signal);
  const onchange = () => navigate(here({ metric: metric.input.value, mode: mode.value, cursor: null }));
  const metric = suggestingInput({ name: "metric", "aria-label": "Metric", value: page.metric, onchange });
  metric.suggest(page.items.flatMap((item) => Object.keys(item.metrics)));
  /** @type {[string, string][]} */
  const modes = [
    ["min", "Lowest first"],
    ["max", "Highest first"],
  ];
  const mode = select({ "aria-label": "Order", onchange }, modes, page.mode);
  const rows = table(
    [
      !asked.cursor && { title: "#", class: "number tight", cell: (row) => muted(page.items.indexOf(row) + 1) },
      { title: "Run", cell: (row) => h("a", { class: "name", href: runUrl(row) }, row.run) },
      { title: "Step", class: "number", cell: stepLink },
      { title: page.metric, class: "number", cell: (row) => h("b", {}, format.metric(own(row.metrics, page.metric))) },
      { title: "Marks", cell: checkpointBadges },
      { title: "Size", class: "number", cell: (row) => format.bytes(row.size) },
      { title: "Saved", class: "number", cell: (row) => muted(age(row.created_at)) },
    ],
    page.items,
  );
  const content = page.items.length ? rows : empty(`No healthy checkpoint has a value of ${page.metric}`);
  return card("Best checkpoints", [metric.nodes, mode], content, cursorPager(page.next));
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function projectPage(visit) {
  const [name] = visit.params;
  /** @type {Project} */
  const project = await get(projectApi(name), {}, visit.signal);
  const { chosen, bar } = tabs(visit.query, { runs: "Runs", leaderboard: "Leaderboard", activity: "Activity" });
  const sections = {
    runs: () => runList(name, visit.signal),
    leaderboard: () => leaderboard(name, visit),
    activity: () => activity(projectApi(name), visit),
  };
  const figures = [
    format.counted(project.runs, "run"),
    format.counted(project.checkpoints, "checkpoint"),
    format.bytes(project.size) + (project.quota_bytes ? `, with a quota of ${format.bytes(project.quota_bytes)}` : ""),
  ];
  const head = pageHead({ title: name, trail: [["Runs", "/ui/"]], actions: muted(figures.join(" · ")) });
  const notes = project.notes && h("p", { class: "notes muted" }, project.notes);
  return { title: name, body: [head, notes, bar, await sections[chosen]()] };
}

// A project's best checkpoints, by any metric.
import { h, whenChanged } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { follow } from "../lib/live.js";
import { parameter, remember } from "../lib/router.js";
import { directionOf, own } from "../lib/scores.js";
import { projectApi, runUrl } from "../lib/urls.js";
import { checkpointBadges } from "./badges.js";
import { stepLink } from "./checkpoint-list.js";
import { age, card, clipped, muted } from "./layout.js";
import { rankingControl } from "./ranking.js";
import { empty, report } from "./states.js";
import { cursorPager, getPage, table } from "./table.js";

/** @typedef {Page<Checkpoint> & {metric: string, mode: Mode}} Leaders */

/** @param {Leaders} page */
function render({ items, next, metric }) {
  if (!items.length)
    return empty(`No healthy checkpoint has a value of ${metric}`, h("p", {}, "Choose another metric above."));
  const rows = table(
    [
      !parameter("cursor") && { title: "#", class: "number tight", cell: (row) => muted(items.indexOf(row) + 1) },
      { title: "Run", class: "wrap", cell: (row) => h("a", { class: "name", href: runUrl(row) }, row.run) },
      { title: "Step", class: "number", cell: stepLink },
      { title: clipped(metric), class: "number", cell: (row) => h("b", {}, format.metric(own(row.metrics, metric))) },
      { title: "Marks", cell: checkpointBadges },
      { title: "Size", class: "number", cell: (row) => format.bytes(row.size) },
      { title: "Saved", class: "number", cell: (row) => muted(age(row.created_at)) },
    ],
    items,
  );
  return [rows, cursorPager(next)];
}

/** @param {string} project @param {AbortSignal} signal */
export async function leaderboard(project, signal) {
  const body = h("div");
  const show = whenChanged(body);
  const ranking = rankingControl(project, "Metric", (metric, mode) => {
    remember({ metric, mode: metric && mode, cursor: null });
    refresh().catch(report);
  });
  let ranked = "";

  /** @returns {Promise<Leaders>} */
  async function load() {
    const metric = parameter("metric");
    const mode = parameter("mode") || (metric && (await directionOf(project, metric, signal)));
    return getPage(`${projectApi(project)}/best`, { metric, mode, limit: 50 }, signal);
  }

  /** @param {Leaders} page */
  function update(page) {
    // A poll must not undo what is being typed.
    if (ranked !== `${location.search} ${page.mode} ${page.metric}`) ranking.set(page.metric, page.mode);
    ranked = `${location.search} ${page.mode} ${page.metric}`;
    show([page, location.search], () => render(page));
  }

  const refresh = await follow(signal, load, update, (page) => page.items.map(({ id }) => id));
  return card("Best checkpoints", ranking.nodes, body);
}

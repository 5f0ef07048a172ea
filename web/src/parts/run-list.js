// The table of runs, with its search and sorting.
import { sparkline } from "../charts/sparkline.js";
import { uploadCommand } from "../lib/commands.js";
import { h, whenChanged } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { follow } from "../lib/live.js";
import { parameter, remember } from "../lib/router.js";
import { inReadingOrder, own, scoring } from "../lib/scores.js";
import { can } from "../lib/session.js";
import { fullName, runUrl } from "../lib/urls.js";
import { runStatus } from "./badges.js";
import { button, checkbox, searchBox, snippet } from "./controls.js";
import { age, card, clipped, muted } from "./layout.js";
import { rankingControl } from "./ranking.js";
import { restoreRun } from "./run-actions.js";
import { conditions, filteredKeys, runFilters } from "./run-filters.js";
import { runPicks } from "./run-picks.js";
import { empty, report } from "./states.js";
import { cursorPager, getPage, table } from "./table.js";

const PAGE_SIZE = 25;
const DEFAULT_SORT = "-updated_at";

const currentSort = () => parameter("sort") || DEFAULT_SORT;
const sortMetric = () => /^-?m\.(.+)$/s.exec(currentSort())?.[1] ?? "";
const sortMode = () => (currentSort().startsWith("-") ? "max" : "min");

/** The metric that the list is ranked by, or else the one that the run's `best` goes by. @param {Run} run */
function scoreOf(run) {
  const names = Object.keys(run.metrics ?? {});
  const rule = sortMetric() ? scoring({ metric: sortMetric(), mode: sortMode() }, names) : scoring(run.best, names);
  return { name: rule.metric, value: own(run.metrics ?? {}, rule.metric)?.[rule.mode] };
}

/** @param {Run} run */
function scoreCell(run) {
  const { name, value } = scoreOf(run);
  if (value == null) return muted(format.NONE);
  return [!sortMetric() && h("small", { class: "muted" }, clipped(name), " "), h("b", {}, format.metric(value))];
}

/** @param {Run} run @param {AbortSignal} signal */
function curveCell(run, signal) {
  const [name] = inReadingOrder(Object.keys(run.metrics ?? {}), scoreOf(run).name);
  return run.metrics && name !== undefined && run.state === "active" && sparkline(run, name, run.metrics[name], signal);
}

/** @param {Run} run @param {boolean} withProject */
function nameCell(run, withProject) {
  return [
    h("a", { class: "name", href: runUrl(run) }, withProject && muted(run.project, " / "), run.run),
    run.notes && h("div", { class: "excerpt" }, run.notes.slice(0, 200)),
  ];
}

/** @param {string} key @returns {import("./table.js").Column<Run>} */
const configColumn = (key) => ({
  title: clipped(key),
  cell: (run) => h("code", {}, clipped(new Map(format.flatten(run.config)).get(key) ?? format.NONE)),
});

/** @param {string | null} project */
function nothing(project) {
  if (parameter("state")) return empty("No runs are in the trash");
  if (parameter("q")) return empty("No run matches", h("p", {}, "The search looks at names and notes."));
  if (conditions().length)
    return empty("No run matches", h("p", {}, "A run that lacks the key meets no filter on it."));
  const command = uploadCommand(project ? { project, run: "my-run" } : undefined);
  const help = h("p", {}, "Save a checkpoint, and it appears here. The first write creates its project and run.");
  return empty("No runs yet", help, snippet("the upload command", command));
}

/** @param {string | null} project @param {AbortSignal} signal */
export async function runList(project, signal) {
  const body = h("div");
  const show = whenChanged(body);
  const picks = runPicks(project);
  const filters = runFilters(project, (where) => change({ where }));
  const ranking = rankingControl(project, "Rank by metric", (metric, mode) =>
    change({ sort: metric && `${mode === "max" ? "-" : ""}m.${metric}` }),
  );

  /** @returns {Promise<Page<Run>>} */
  function load() {
    const query = { project, q: parameter("q"), where: conditions(), state: parameter("state"), sort: currentSort() };
    return getPage("/v1/runs", { ...query, metric: "*", limit: PAGE_SIZE }, signal);
  }

  /** @param {Query} changes */
  function change(changes) {
    remember({ ...changes, cursor: null });
    if ("sort" in changes) ranking.set(sortMetric(), sortMode());
    refresh().catch(report);
  }

  /** A column's head that sorts by `first`, and the other way when pressed again. @param {string} label @param {string} first */
  function sortable(label, first) {
    const key = first.replace(/^-/, "");
    const isSorted = currentSort().replace(/^-/, "") === key;
    const isDescending = currentSort().startsWith("-");
    const next = isSorted ? (isDescending ? key : `-${key}`) : first;
    /** @type {"descending" | "ascending"} */
    const direction = isDescending ? "descending" : "ascending";
    return { title: button(clipped(label), () => change({ sort: next })), sort: isSorted ? direction : undefined };
  }

  /** @param {Run} run */
  const restore = (run) => button("Restore", () => restoreRun(run).then(refresh));

  /** @param {Page<Run>} page */
  function rows(page) {
    const inTrash = parameter("state") === "trashed";
    const score = sortMetric() ? sortable(sortMetric(), `m.${sortMetric()}`) : { title: "Best score" };
    return table(
      [
        !inTrash && { title: "", class: "tight", cell: (run) => picks.box(fullName(run)) },
        { ...sortable("Run", "name"), class: "wrap", cell: (run) => nameCell(run, !project) },
        { title: "Status", cell: runStatus },
        ...filteredKeys().map(configColumn),
        { title: "Last step", class: "number", cell: (run) => format.integer(run.last_step ?? run.latest?.step) },
        { ...score, class: "number", cell: scoreCell },
        { title: "Curve", cell: (run) => curveCell(run, signal) },
        { title: "Checkpoints", class: "number", cell: (run) => format.integer(run.checkpoints) },
        { title: "Size", class: "number", cell: (run) => format.bytes(run.size) },
        { ...sortable("Updated", "-updated_at"), class: "number", cell: (run) => muted(age(run.updated_at)) },
        inTrash &&
          can("write") && { title: "", class: "actions", cell: (run) => can("write", run.project) && restore(run) },
      ],
      page.items,
    );
  }

  ranking.set(sortMetric(), sortMode());
  const search = searchBox("Search runs", parameter("q"), (q) => change({ q }));
  const trash = checkbox("Trash", {
    checked: parameter("state") === "trashed",
    onchange: (event) => change({ state: event.target.checked ? "trashed" : null }),
  });
  /** @type {Refresh} */
  const refresh = await follow(
    signal,
    load,
    (page) =>
      show([page, location.search], () =>
        page.items.length ? [rows(page), cursorPager(page.next)] : nothing(project),
      ),
    (page) => page.items.map(fullName),
  );
  return card("Runs", [picks.element, search, filters.form, ranking.nodes, trash], filters.chips, body);
}

// The table of runs, with its search, sorting and choice of runs to compare.
import { sparkline } from "../charts/sparkline.js";
import { get, send } from "../lib/api.js";
import { uploadCommand } from "../lib/commands.js";
import { fill, h, whenChanged } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { newestOnly, poll } from "../lib/live.js";
import { navigate, remember } from "../lib/router.js";
import { inReadingOrder, own, scoring } from "../lib/scores.js";
import { can } from "../lib/session.js";
import { compareUrl, fullName, runApi, runUrl } from "../lib/urls.js";
import { runStatus } from "./badges.js";
import { button, checkbox, searchBox, snippet, suggestingInput } from "./controls.js";
import { age, card, muted } from "./layout.js";
import { empty, report } from "./states.js";
import { cursorPager, table } from "./table.js";

const PAGE_SIZE = 25;
const DEFAULT_SORT = "-updated_at";

const parameter = (/** @type {string} */ name) => new URLSearchParams(location.search).get(name) ?? "";
const currentSort = () => parameter("sort") || DEFAULT_SORT;
const sortMetric = () => /^-?m\.(.+)$/s.exec(currentSort())?.[1] ?? "";

/** The metric that the list is ranked by, or else the one that the run's `best` goes by. @param {Run} run */
function scoreOf(run) {
  const names = Object.keys(run.metrics ?? {});
  const rule = sortMetric()
    ? scoring({ metric: sortMetric(), mode: currentSort().startsWith("-") ? "max" : "min" }, names)
    : scoring(run.best, names);
  return { name: rule.metric, value: own(run.metrics ?? {}, rule.metric)?.[rule.mode] };
}

/** @param {Run} run */
function scoreCell(run) {
  const { name, value } = scoreOf(run);
  if (value == null) return muted(format.NONE);
  return [!sortMetric() && h("small", { class: "muted" }, name, " "), h("b", {}, format.metric(value))];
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

/** @param {string | null} project */
function nothing(project) {
  if (parameter("state")) return empty("No runs are in the trash");
  if (parameter("q")) return empty("No run matches", h("p", {}, "The search looks at names and notes."));
  const command = uploadCommand(project ? { project, run: "my-run" } : undefined);
  const help = h("p", {}, "Save a checkpoint, and it appears here. The first write creates its project and run.");
  return empty("No runs yet", help, snippet("the upload command", command));
}

/** @param {string | null} project @param {AbortSignal} signal */
export async function runList(project, signal) {
  /** @type {Set<string>} */
  const chosen = new Set();
  const body = h("div");
  const show = whenChanged(body);
  const compare = h("span");
  const ranking = suggestingInput({ name: "rank", placeholder: "Rank by metric", "aria-label": "Rank by metric" });

  const refresh = newestOnly(
    () => {
      const query = { project, q: parameter("q"), state: parameter("state"), cursor: parameter("cursor") };
      return get("/v1/runs", { ...query, sort: currentSort(), metric: "*", limit: PAGE_SIZE }, signal);
    },
    (/** @type {Page<Run>} */ page) => {
      ranking.suggest(page.items.flatMap((run) => Object.keys(run.metrics ?? {})));
      show([page, location.search], () =>
        page.items.length ? [rows(page), cursorPager(page.next)] : nothing(project),
      );
    },
  );

  /** @param {Query} changes */
  function change(changes) {
    remember({ ...changes, cursor: null });
    if ("sort" in changes) ranking.input.value = sortMetric();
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
    return { title: button(label, () => change({ sort: next })), sort: isSorted ? direction : undefined };
  }

  /** @param {Run} run */
  function choice(run) {
    const name = fullName(run);
    const onchange = () => {
      if (!chosen.delete(name)) chosen.add(name);
      const label = `Compare ${format.counted(chosen.size, "run")}`;
      fill(compare, chosen.size > 0 && button(label, () => navigate(compareUrl(chosen)), { tone: "primary" }));
    };
    return h("input", { type: "checkbox", "aria-label": `Select ${name}`, checked: chosen.has(name), onchange });
  }

  /** @param {Run} run */
  const restore = (run) => button("Restore", () => send("POST", `${runApi(run)}/restore`).then(refresh));

  /** @param {Page<Run>} page */
  function rows(page) {
    const inTrash = parameter("state") === "trashed";
    const score = sortMetric() ? sortable(sortMetric(), `m.${sortMetric()}`) : { title: "Best score" };
    return table(
      [
        !inTrash && { title: "", class: "tight", cell: choice },
        { ...sortable("Run", "name"), cell: (run) => nameCell(run, !project) },
        { title: "Status", cell: runStatus },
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

  ranking.input.value = sortMetric();
  ranking.input.addEventListener("change", () => {
    const name = ranking.input.value;
    const highestWins = /acc|score|reward|f1|bleu|auc|mmlu/i.test(name); // a first guess; the column's head flips it
    change({ sort: name && `${highestWins ? "-" : ""}m.${name}` });
  });
  const search = searchBox("Search runs", parameter("q"), (q) => change({ q }));
  const trash = checkbox("Trash", {
    checked: parameter("state") === "trashed",
    onchange: (event) => change({ state: event.target.checked ? "trashed" : null }),
  });
  await refresh();
  poll(signal, refresh);
  return card("Runs", [compare, search, ranking.nodes, trash], body);
}

// Several runs side by side: their curves overlaid, their best values, and what differs in their configs.
import { Board, POINTS } from "../charts/board.js";
import { swatch } from "../charts/chart.js";
import { fetchDetailed } from "../charts/series.js";
import { get, getAll, getRun } from "../lib/api.js";
import { fill, h, whenChanged } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { debounced, follow } from "../lib/live.js";
import { here, navigate } from "../lib/router.js";
import { inReadingOrder, scoring } from "../lib/scores.js";
import { fullName, parseLocator, runApi, runUrl } from "../lib/urls.js";
import { button, iconButton, suggestingInput } from "../parts/controls.js";
import { card, muted, padded, pageHead } from "../parts/layout.js";
import { empty, explain, notice, report } from "../parts/states.js";
import { paged, table } from "../parts/table.js";

/** As many as there are colours that can be told apart. */
const MAX_RUNS = 10;

/** @typedef {{run: Run, label: string, color: string}} Entry */

/** @param {string[]} names @param {AbortSignal} signal */
function picker(names, signal) {
  const { input, nodes, suggest } = suggestingInput({
    name: "run",
    required: true,
    pattern: "[^\\/]+/[^\\/]+",
    placeholder: "project/run",
    "aria-label": "Run to add",
  });
  const lookUp = async () => {
    /** @type {Page<Run>} */
    const page = await get("/v1/runs", { q: input.value.split("/").at(-1), limit: 25 }, signal);
    suggest(page.items.map(fullName).filter((name) => !names.includes(name)));
  };
  const lookUpSoon = debounced(() => lookUp().catch(report));
  input.addEventListener("focus", lookUpSoon);
  input.addEventListener("input", lookUpSoon);
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    navigate(here({ run: [...names, input.value.trim()] }));
  };
  return h("form", { class: "row", onsubmit }, nodes, h("button", {}, "Add run"));
}

/** A table with a column for each run. @param {string} title @param {Entry[]} entries @param {[Child, Child[]][]} rows */
function sideBySide(title, entries, rows) {
  /** @type {import("../parts/table.js").Column<[Child, Child[]]>[]} */
  const columns = entries.map((entry, index) => ({
    title: [swatch(entry.color), entry.label],
    class: "wrap",
    cell: ([, values]) => values[index],
  }));
  return table([{ title, class: "wrap", cell: ([key]) => key }, ...columns], rows);
}

/** @param {Entry[]} entries */
function configCard(entries) {
  const configs = entries.map(({ run }) => new Map(format.flatten(run.config)));
  const keys = [...new Set(configs.flatMap((config) => [...config.keys()]))].sort();
  const differing = keys.filter((key) => configs.some((config) => config.get(key) !== configs[0].get(key)));
  /** @type {[string, Child[]][]} */
  const rows = differing.map((key) => [key, configs.map((config) => h("code", {}, config.get(key) ?? format.NONE))]);
  const same = muted(`${format.counted(keys.length - differing.length, "key")} the same`);
  return card(
    "Config that differs",
    same,
    rows.length ? paged(50).show(rows, (shown) => sideBySide("Key", entries, shown)) : padded(muted("None.")),
  );
}

/**
 * Each run's best and last value of each metric.
 * @param {Entry[]} entries @param {AbortSignal} signal
 */
function valuesTable(entries, signal) {
  const { project } = entries[0].run;
  const scope = entries.every(({ run }) => run.project === project) ? project : null;
  const pages = paged(50);
  /** @type {Map<string, Mode>} */
  const modes = new Map();

  /** @param {string[]} names @param {Map<string, MetricSummary>[]} runs */
  function rowsFor(names, runs) {
    const place = h("div");
    /** @param {string} name @returns {[Child, Child[]]} */
    function row(name) {
      const mode = modes.get(name) ?? "min";
      const flip = button(
        mode === "min" ? "lowest ⇅" : "highest ⇅",
        () => {
          modes.set(name, mode === "min" ? "max" : "min");
          draw();
        },
        { tone: "quiet" },
      );
      flip.ariaLabel = `Flip the direction of ${name}`;
      const cells = runs.map((summaries) => [
        h("b", {}, format.metric(summaries.get(name)?.[mode])),
        muted(" last ", format.metric(summaries.get(name)?.last)),
      ]);
      return [[h("span", {}, name), " ", flip], cells];
    }
    const draw = () => fill(place, sideBySide("Metric", entries, names.map(row)));
    const unknown = names.filter((name) => !modes.has(name));
    if (!unknown.length) draw();
    else {
      get("/v1/metric-names", { project: scope, name: unknown }, signal).then(
        (/** @type {Page<MetricName>} */ page) => {
          for (const { name, mode } of page.items) modes.set(name, mode);
          draw();
        },
        report,
      );
    }
    return place;
  }

  /** @param {string[]} names @param {MetricNames[]} lists */
  return (names, lists) => {
    const runs = lists.map((list) => new Map(list.items.map((item) => [item.name, item])));
    return card(
      "Best and last values",
      null,
      pages.show(names, (shown) => rowsFor(shown, runs)),
    );
  };
}

/** @param {Entry[]} entries @param {Visit} visit */
async function comparison(entries, visit) {
  const { signal } = visit;
  /** @param {string[]} names @param {StepRange | null} range */
  async function load(names, range) {
    const query = { name: names, points: POINTS };
    const curves = await Promise.all(entries.map(({ run }) => fetchDetailed(run, query, range, signal)));
    /** @param {string} name */
    const linesOf = (name) => entries.map((entry, index) => ({ ...entry, points: curves[index].get(name) ?? [] }));
    return new Map(names.map((name) => [name, linesOf(name)]));
  }

  const board = new Board(visit, load, null);
  const values = h("div");
  const show = whenChanged(values);
  const render = valuesTable(entries, signal);
  let drawn = "";

  /** @returns {Promise<MetricNames[]>} */
  const summaries = () => Promise.all(entries.map(({ run }) => getAll(`${runApi(run)}/metrics`, {}, signal)));
  await follow(signal, summaries, async (lists) => {
    const all = [...new Set(lists.flatMap((list) => list.items.map((item) => item.name)))].sort();
    const names = inReadingOrder(all, scoring(entries[0].run.best, all).metric);
    show(lists, () => names.length > 0 && render(names, lists));
    if (JSON.stringify(lists) !== drawn) await board.update(names);
    drawn = JSON.stringify(lists);
  });
  return [board.element, values, configCard(entries)];
}

/** @param {string} name @param {AbortSignal} signal */
const loadRun = (name, signal) => getRun(runApi(parseLocator(name)), signal);

/** @param {Visit} visit @returns {Promise<View>} */
export async function comparePage(visit) {
  const asked = [...new Set(visit.query.getAll("run"))];
  const results = await Promise.allSettled(asked.slice(0, MAX_RUNS).map((name) => loadRun(name, visit.signal)));
  const runs = results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
  const names = runs.map(fullName);
  const isOneProject = runs.every((run) => run.project === runs[0].project);
  const entries = runs.map((run, index) => ({
    run,
    label: isOneProject ? run.run : fullName(run),
    color: `--series-${index}`,
  }));
  const chips = entries.map(({ run, label, color }, index) => {
    const drop = iconButton("close", `Remove ${label}`, () => navigate(here({ run: names.toSpliced(index, 1) })));
    return h("span", { class: "chip" }, swatch(color), h("a", { href: runUrl(run) }, label), drop);
  });
  const help = h("p", {}, "Add them above, or tick them in the ", h("a", { href: "/ui/" }, "list of runs"), ".");
  const body = [
    pageHead({ title: "Compare runs", actions: names.length < MAX_RUNS && picker(names, visit.signal) }),
    asked.length > MAX_RUNS && notice("warn", `Only the first ${MAX_RUNS} of these ${asked.length} runs are shown.`),
    results.map((result) => result.status === "rejected" && explain(result.reason)),
    h("div", { class: "row" }, chips),
    runs.length ? await comparison(entries, visit) : h("div", { class: "card" }, empty("Choose some runs", help)),
  ];
  return { title: "Compare", body };
}

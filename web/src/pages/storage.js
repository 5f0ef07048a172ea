// Where the bytes go, in the registry, a project or a run; and the trash.
import { get } from "../lib/api.js";
import { h, whenChanged } from "../lib/dom.js";
import { bytes, counted, percent } from "../lib/format.js";
import { follow } from "../lib/live.js";
import { parameter } from "../lib/router.js";
import { fullName, runUrl, storageUrl } from "../lib/urls.js";
import { tabs } from "../parts/controls.js";
import { badge, card, meter, muted, pageHead, stats } from "../parts/layout.js";
import { empty, remark } from "../parts/states.js";
import { cursorPager, getPage, paged, table } from "../parts/table.js";
import { trashCard } from "../parts/trash.js";

/** @typedef {Partial<Bytes> & {stored: number, name: Child}} Row */

const PARTS = /** @type {const} */ ([
  ["weights", "Weights"],
  ["optimizer", "Optimizer"],
  ["other", "Other"],
  ["trash", "Trash"],
]);

/** @param {number | undefined} count */
const signed = (count) => (count === undefined ? "" : `${count < 0 ? "−" : ""}${bytes(Math.abs(count))}`);

/** @param {Usage} usage @param {boolean} withMirror */
function figures(usage, withMirror) {
  /** @param {string} label @param {number} count @returns {[string, Child, Child]} */
  const part = (label, count) => [
    label,
    h("span", { title: counted(count, "byte") }, bytes(count)),
    usage.stored > 0 && percent(count, usage.stored),
  ];
  return stats([
    [
      "Stored",
      h("span", { title: counted(usage.stored, "byte") }, bytes(usage.stored)),
      `the sum of the next ${withMirror ? "five" : "four"}`,
    ],
    ...PARTS.map(([name, label]) => part(label, usage[name])),
    withMirror && part("Hub mirror", usage.mirror),
    ["Slimming would save", bytes(usage.slimming_saves), "an estimate"],
  ]);
}

/** @param {string} title @param {Row[]} rows @param {number} total */
const usageTable = (title, rows, total) =>
  table(
    [
      { title, class: "wrap", cell: (row) => row.name },
      { title: "", cell: (row) => row.stored > 0 && meter(row.stored, total, "Share of all that is stored") },
      { title: "Stored", class: "number", cell: (row) => h("b", {}, signed(row.stored)) },
      ...PARTS.map(([name, label]) => ({
        title: label,
        class: "number",
        cell: (/** @type {Row} */ row) => signed(row[name]),
      })),
      { title: "Slimming would save", class: "number", cell: (row) => signed(row.slimming_saves) },
    ],
    rows,
  );

/** With the rows that make a whole list add up to the total. @param {Usage} usage @param {Row[]} listed */
function balanced(usage, listed) {
  const rows = [...listed];
  if (usage.mirror) rows.push({ name: h("a", { href: "/ui/mirror" }, "Only in the Hub mirror"), stored: usage.mirror });
  const twice = rows.reduce((sum, row) => sum + row.stored, 0) - usage.stored;
  if (twice > 0) rows.push({ name: muted("Shared, and so counted more than once above"), stored: -twice });
  return rows;
}

/** @param {Usage} usage @param {ReturnType<typeof paged>} pages */
function byProject(usage, pages) {
  /** @type {Row[]} */
  const rows = usage.projects.map((row) => ({
    ...row,
    name: h("a", { class: "name", href: storageUrl({ project: row.project }) }, row.project),
  }));
  const all = balanced(usage, rows);
  return card(
    "By project",
    null,
    all.length ? pages.show(all, (shown) => usageTable("Project", shown, usage.stored)) : empty("Nothing is stored"),
  );
}

/** @param {Usage} usage @param {boolean} isWhole Whether this one page has all runs. */
function byRun(usage, isWhole) {
  /** @type {Row[]} */
  const rows = usage.items.map((row) => ({
    ...row,
    name: [
      h("a", { class: "name", href: runUrl(row) }, fullName(row)),
      " ",
      row.trashed && badge("in the trash", "warn"),
    ],
  }));
  if (isWhole && usage.unreferenced)
    rows.push({ name: muted("In no run, or waiting for cleanup"), stored: usage.unreferenced });
  const all = isWhole ? balanced(usage, rows) : rows;
  const note =
    !isWhole &&
    usage.shared_between_runs > 0 &&
    muted(`${bytes(usage.shared_between_runs)} count in more than one run`);
  return card(
    "By run",
    note,
    all.length ? usageTable("Run", all, usage.stored) : empty("Nothing is stored"),
    cursorPager(usage.next),
  );
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function storagePage({ query, signal }) {
  const scope = { project: query.get("project") ?? "", run: query.get("run") ?? "" };
  const { chosen, bar } = tabs(query, { projects: !scope.project && "By project", runs: "By run", trash: "Trash" });
  const [top, body] = [h("div", { class: "sections" }), h("div")];
  const [showTop, showBody] = [top, body].map(whenChanged);
  const pages = paged(50);

  /** @returns {Promise<[Usage, Page<TrashItem> | false]>} */
  const load = () =>
    Promise.all([
      chosen === "runs"
        ? getPage("/v1/usage", { ...scope, limit: 50 }, signal)
        : get("/v1/usage", { ...scope, limit: 1 }, signal),
      chosen === "trash" && getPage("/v1/trash", { ...scope, limit: 50 }, signal),
    ]);

  /** @param {Awaited<ReturnType<typeof load>>} data @param {Refresh} refresh */
  function show([usage, trash], refresh) {
    const lag =
      usage.uncounted > 0 &&
      remark("info", "Recent changes are still being counted, so their bytes show as Other for now.");
    showTop(usage, () => [figures(usage, !scope.project), lag]);
    if (trash) showBody(trash, () => trashCard(scope, trash, refresh));
    else if (chosen === "projects") showBody(usage, () => byProject(usage, pages));
    else showBody(usage, () => byRun(usage, !usage.next && !parameter("cursor")));
  }

  await follow(signal, load, show, ([usage, trash]) =>
    trash
      ? trash.items.map((item) => item.id ?? fullName(item))
      : [usage.projects.map((row) => row.project), usage.items.map(fullName)],
  );
  /** @type {[string, string][]} */
  const above = [
    ["Storage", storageUrl({})],
    [scope.project, storageUrl({ project: scope.project })],
  ];
  const trail = above.slice(0, scope.run ? 2 : scope.project ? 1 : 0);
  const title = scope.project ? `Storage of ${scope.run || scope.project}` : "Storage";
  return { title, body: [pageHead({ title, trail }), top, bar, body] };
}

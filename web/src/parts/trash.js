// The trash of the registry, a project or a run: what each item would free, when it expires, and purging it.
import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, counted, integer } from "../lib/format.js";
import { can, ownsRegistry } from "../lib/session.js";
import { fullName, refUrl, runUrl, withQuery } from "../lib/urls.js";
import { restore } from "./checkpoint-actions.js";
import { expiry, trashCause } from "./checkpoint-list.js";
import { button } from "./controls.js";
import { openPreview } from "./dialog.js";
import { badge, card, muted } from "./layout.js";
import { restoreRun } from "./run-actions.js";
import { empty, remark, toast } from "./states.js";
import { cursorPager, paged, table } from "./table.js";

/** @typedef {{project: string, run: string}} Scope Either may be empty. */

/** @type {import("./table.js").Column<TrashItem>[]} */
const WHAT = [
  { title: "Run", class: "wrap", cell: (item) => h("a", { href: runUrl(item) }, fullName(item)) },
  {
    title: "What",
    cell: (item) =>
      item.id
        ? [h("a", { href: refUrl(item, item.id) }, `Step ${integer(item.step)}`), muted(` of ${item.attempt}`)]
        : `The run, with ${counted(item.checkpoints, "checkpoint")}`,
  },
];

/** @param {PurgeReport} report */
function describePurge({ runs, checkpoints, freed_bytes, kept_count, warnings, items }) {
  const listed = items.reduce((sum, item) => sum + item.checkpoints, 0);
  const isCut = listed < checkpoints || items.filter((item) => !item.id).length < runs;
  const what = `${counted(checkpoints, "checkpoint")}${runs ? ` and ${counted(runs, "run")}` : ""}`;
  return [
    remark("warn", `This removes ${what} for good, and frees ${bytes(freed_bytes)}.`),
    kept_count > 0 && h("p", {}, `It leaves ${counted(kept_count, "checkpoint")} that a job or a download still uses.`),
    warnings.map((text) => h("p", {}, text)),
    items.length > 0 && paged(10).show(items, (shown) => table(WHAT, shown)),
    isCut && muted(`These are only the first ${integer(items.length)}. The trash's own list has them all.`),
  ];
}

/** @param {Scope} scope @param {Refresh} done */
function purge(scope, done) {
  // What goes to the trash after the dialog has opened stays there.
  let before = "now";
  /** @param {Query} query @returns {Promise<PurgeReport>} */
  const ask = (query) =>
    send("POST", withQuery("/v1/admin/purge", { ...scope, before, ...query }), undefined, { slow: true });
  return openPreview({
    title: `Purge the trash of ${scope.run ? fullName(scope) : scope.project || "all projects"}?`,
    confirm: "Purge",
    danger: true,
    wide: true,
    look: async () => {
      const report = await ask({ dry_run: 1 });
      before = report.before;
      return report;
    },
    gist: ({ runs, checkpoints, items }) => [runs, checkpoints, items.map((item) => item.id ?? fullName(item))],
    show: describePurge,
    submit: async () => {
      const report = await ask({});
      toast(`Purged ${counted(report.checkpoints, "checkpoint")}, which freed ${bytes(report.freed_bytes)}`);
      await done();
    },
  });
}

/** @param {Scope} scope @param {Page<TrashItem>} page @param {Refresh} refresh */
export function trashCard(scope, { items, next }, refresh) {
  if (!items.length) return card("Trash", null, empty("The trash is empty"));
  /** @param {TrashItem} item */
  const bringBack = (item) => (item.id ? restore(item, refresh) : restoreRun(item).then(refresh));
  const rows = table(
    [
      ...WHAT,
      { title: "Why", cell: (item) => muted(trashCause(item.cause, item.trashed_at)) },
      { title: "Size", class: "number", cell: (item) => bytes(item.size) },
      { title: "Frees by itself", class: "number", cell: (item) => bytes(item.frees_bytes) },
      {
        title: "Expires",
        cell: (item) => (item.in_use ? badge(`in use: ${item.in_use}`, "info") : expiry(item.expires_at)),
      },
      {
        title: "",
        class: "actions",
        cell: (item) => can("write", item.project) && button("Restore", () => bringBack(item)),
      },
    ],
    items,
  );
  const mayPurge = scope.project ? can("admin", scope.project) : ownsRegistry();
  const action = mayPurge && button("Purge", () => purge(scope, refresh), { icon: "trash", tone: "danger" });
  return card("Trash", action, rows, cursorPager(next));
}

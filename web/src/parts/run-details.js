// A run's config, notes and attempts.
import { getRun, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { flatten, integer } from "../lib/format.js";
import { can } from "../lib/session.js";
import { refUrl, runApi } from "../lib/urls.js";
import { button, field } from "./controls.js";
import { openDialog, openPreview } from "./dialog.js";
import { age, badge, card, facts, muted, padded } from "./layout.js";
import { ancestorLink } from "./lineage.js";
import { empty, notice } from "./states.js";
import { paged, table } from "./table.js";

/** @param {[string, string][]} pairs */
const valueList = (pairs) => facts(pairs.map(([key, text]) => [key, h("code", {}, text)]));

/** @param {string} title @param {object} values @param {string} whenEmpty */
export function valuesCard(title, values, whenEmpty) {
  const pairs = flatten(values);
  return card(title, null, pairs.length ? paged(20).show(pairs, valueList) : padded(muted(whenEmpty)));
}

/** @param {Run} run @param {Refresh} done */
async function editNotes(run, done) {
  const look = async () => (await getRun(runApi(run))).notes;
  const first = await look();
  const theirs = (/** @type {string} */ notes) => [
    h(
      "strong",
      {},
      "Somebody has saved other notes meanwhile. Add what should stay to yours, since saving replaces them.",
    ),
    h("p", { class: "notes" }, notes || "(They are empty.)"),
  ];
  return openPreview({
    title: `Notes on ${run.run}`,
    body: field("Notes", h("textarea", { name: "notes", rows: 10 }, first)),
    confirm: "Save notes",
    first,
    look,
    show: (notes) => notes !== first && notice("warn", theirs(notes)),
    submit: (notes, value) => send("PATCH", runApi(run), { notes: value("notes"), if: { notes } }).then(done),
  });
}

/** @param {Run} run @param {Refresh} changed */
export function notesCard(run, changed) {
  const edit = can("write", run.project) && button("Edit notes", () => editNotes(run, changed), { icon: "edit" });
  return card("Notes", edit, padded(run.notes ? h("p", { class: "notes" }, run.notes) : muted("No notes.")));
}

/** @param {Run} run @param {Attempt} attempt */
function start(run, { resume, rewind, init }) {
  if (!resume) return init ? ancestorLink(init) : muted("the start");
  return [
    h("a", { href: refUrl(run, resume.id) }, `step ${integer(resume.step)}`),
    " ",
    rewind && badge("rewind", "warn"),
  ];
}

/** @param {Attempt} attempt */
const outcome = ({ side, saved, live, status }) =>
  h(
    "span",
    { class: "badges" },
    status && badge(status, status === "failed" ? "bad" : "good"),
    side && badge("side process"),
    !side && saved && !live && badge("abandoned"),
    !saved && muted("has not saved"),
  );

/** @param {Attempt} attempt */
function contextCell({ name, context }) {
  const pairs = flatten(context ?? {});
  if (!pairs.length) return muted("not recorded");
  const brief = ["user", "host"].flatMap((key) => (typeof context?.[key] === "string" ? [context[key]] : []));
  const all = button("Show all", () =>
    openDialog({ title: `How ${name} was started`, wide: true, body: valueList(pairs) }),
  );
  all.ariaLabel = `Show how ${name} was started`;
  return h("div", { class: "row" }, brief.join("@"), all);
}

/** @param {Run} run @param {ReturnType<typeof paged>} pages */
export function attemptsCard(run, pages) {
  const attempts = run.attempts?.toReversed() ?? [];
  /** @param {Attempt[]} shown */
  const render = (shown) =>
    table(
      [
        { title: "Attempt", class: "wrap", cell: (attempt) => h("b", {}, attempt.name) },
        { title: "From", class: "wrap", cell: (attempt) => start(run, attempt) },
        { title: "Outcome", cell: outcome },
        { title: "Context", class: "wrap", cell: contextCell },
        { title: "Opened", class: "number", cell: (attempt) => muted(age(attempt.opened_at)) },
      ],
      shown,
    );
  return card("Attempts", null, attempts.length ? pages.show(attempts, render) : empty("No job has started"));
}

// A run's config, notes and attempts.
import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { flatten, integer } from "../lib/format.js";
import { can } from "../lib/session.js";
import { runApi } from "../lib/urls.js";
import { button, field } from "./controls.js";
import { openDialog } from "./dialog.js";
import { age, card, facts, muted, padded } from "./layout.js";
import { paged, table } from "./table.js";

/** @param {string} title @param {object} values @param {string} whenEmpty */
export function valuesCard(title, values, whenEmpty) {
  const pairs = flatten(values);
  const render = (/** @type {typeof pairs} */ shown) => facts(shown.map(([key, text]) => [key, h("code", {}, text)]));
  return card(title, null, pairs.length ? paged(20).show(pairs, render) : padded(muted(whenEmpty)));
}

/** @param {Run} run @param {() => Promise<unknown>} done */
function editNotes(run, done) {
  openDialog({
    title: `Notes on ${run.run}`,
    body: field("Notes", h("textarea", { name: "notes", rows: 10 }, run.notes)),
    confirm: "Save notes",
    submit: (value) => send("PATCH", runApi(run), { notes: value("notes") }).then(done),
  });
}

/** @param {NonNullable<Run["attempts"]>} attempts */
const attemptTable = (attempts) =>
  table(
    [
      { title: "Attempt", class: "wrap", cell: (attempt) => attempt.name },
      { title: "From", cell: ({ resume }) => (resume ? `step ${integer(resume.step)}` : muted("the start")) },
      { title: "Opened", class: "number", cell: (attempt) => muted(age(attempt.opened_at)) },
    ],
    attempts,
  );

/** @param {Run} run @param {() => Promise<unknown>} changed */
export function runDetails(run, changed) {
  const edit = can("write", run.project) && button("Edit notes", () => editNotes(run, changed), { icon: "edit" });
  const notes = padded(run.notes ? h("p", { class: "notes" }, run.notes) : muted("No notes."));
  const attempts = run.attempts?.toReversed() ?? [];
  return h(
    "div",
    { class: "columns" },
    valuesCard("Config", run.config, "No config was recorded."),
    h(
      "div",
      { class: "sections" },
      card("Notes", edit, notes),
      attempts.length > 0 && card("Attempts", null, paged(10).show(attempts, attemptTable)),
    ),
  );
}

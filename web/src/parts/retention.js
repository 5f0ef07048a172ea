// A run's retention policy: in words, and as a form that previews what it would remove.
import { get, getRun, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, counted, integer } from "../lib/format.js";
import { own, scoring } from "../lib/scores.js";
import { projectApi, runApi, withQuery } from "../lib/urls.js";
import { checkbox } from "./controls.js";
import { openPreview } from "./dialog.js";
import { clipped, muted } from "./layout.js";
import { bestForm, policyForm } from "./retention-form.js";
import { remark, toast } from "./states.js";
import { paged, table } from "./table.js";

/** @typedef {{run: Run, best: BestRule | null, verdicts: Verdicts}} Preview `run` is as it is now. */

/** @param {Run} run */
export function describePolicy({ keep, inherited }) {
  const unscored = [keep?.unscored ?? []].flat();
  const rules = [
    keep?.last && `the last ${keep.last}`,
    keep?.best && `the best ${keep.best}`,
    ...(keep?.every ?? []).map(({ steps, last }) => `every ${integer(steps)} steps${last ? ` (last ${last})` : ""}`),
    keep?.off_schedule && "saves off the schedule",
    unscored.length && `those without ${unscored.join(" or ")}`,
    keep?.crash && counted(keep.crash, "crash save"),
  ].filter(Boolean);
  const slims = keep?.full ? `, slim but for the last ${keep.full}` : "";
  if (!rules.length) return `Keeps everything${slims}`;
  return `Keeps ${rules.join(", ")}${slims}${inherited.includes("keep") ? ", as the project does" : ""}`;
}

/** @param {Checkpoint[]} checkpoints */
const verdictTable = (checkpoints) =>
  table(
    [
      { title: "Step", class: "number tight", cell: (row) => integer(row.step) },
      { title: "Attempt", cell: (row) => clipped(row.attempt) },
      {
        title: "Why",
        class: "wrap",
        cell: (row) => muted(row.why, row.why_whole && `; stays whole: ${row.why_whole}`),
      },
    ],
    checkpoints,
  );

/** @param {string} name @param {string} summary @param {Checkpoint[]} checkpoints @param {boolean} open */
const group = (name, summary, checkpoints, open) =>
  checkpoints.length > 0 &&
  h(
    "details",
    { class: "group", "aria-label": name, open },
    h("summary", {}, summary),
    paged(10).show(checkpoints, verdictTable),
  );

/** @param {Verdicts} verdicts */
const fates = ({ items }) => ({
  going: items.filter((item) => !item.keep),
  slimming: items.filter((item) => item.to_slim),
  staying: items.filter((item) => item.keep),
});

const idsOf = (/** @type {Checkpoint[]} */ checkpoints) => checkpoints.map(({ id }) => id);

/** What the user agrees to, as the server checks it. @param {Preview} preview */
function agreement({ run, verdicts }) {
  const { going, slimming } = fates(verdicts);
  return { keep: run.keep, best: run.best, prunes: idsOf(going), slims: idsOf(slimming) };
}

/** @param {Checkpoint[]} checkpoints */
const metricsOf = (checkpoints) => checkpoints.flatMap((checkpoint) => Object.keys(checkpoint.metrics));

/** @param {Preview} preview @param {boolean} keepsBest */
function describePreview({ run, best, verdicts }, keepsBest) {
  const { items, pruned_bytes, slimmed_bytes } = verdicts;
  const { going, slimming, staying } = fates(verdicts);
  const { metric } = scoring(best, metricsOf(items));
  const isScored = items.some((item) => Number.isFinite(own(item.metrics, metric)));
  const all = counted(items.length, "checkpoint");
  return [
    muted(`At present: ${describePolicy(run).replace("Keeps", "keeps")}.`),
    keepsBest &&
      !isScored &&
      remark("warn", `No checkpoint has a value of ${metric}, so none is best. Until one has, the last 10 stay.`),
    !going.length && remark("info", "Nothing would go."),
    group("Would go", `${integer(going.length)} of ${all} would go (${bytes(pruned_bytes)})`, going, true),
    group(
      "Would be slimmed",
      `${counted(slimming.length, "checkpoint")} would lose the optimizer (${bytes(slimmed_bytes)})`,
      slimming,
      true,
    ),
    group("Would stay", `${counted(staying.length, "checkpoint")} would stay`, staying, staying.length <= 10),
  ];
}

/** @param {RunName} name @param {string[]} metrics The names that it logs. @param {Refresh} done */
export async function editRetention(name, metrics, done) {
  const path = runApi(name);
  const first = await getRun(path);
  const form = policyForm(first.keep ?? {});
  const judge = bestForm(first.project, scoring(first.best, metrics));
  const follow = (/** @type {boolean} */ follows) => (form.element.hidden = form.element.disabled = follows);
  const policy = () => (form.element.hidden ? null : form.read());
  follow(first.keep !== null && first.inherited.includes("keep"));
  return openPreview({
    title: "Retention",
    wide: true,
    body: [
      h("p", {}, "A checkpoint stays if any rule keeps it. Latest, best and tagged ones always do."),
      checkbox("Follow the project's policy", {
        checked: form.element.hidden,
        onchange: (event) => follow(event.target.checked),
      }),
      form.element,
      judge.element,
      checkbox("Move them to the trash now, not at the next save", { name: "prune" }),
    ],
    confirm: "Save policy",
    look: async () => {
      const settings = { keep: policy(), best: await judge.read() };
      const [run, project, verdicts] = await Promise.all([
        getRun(path),
        get(projectApi(name.project)),
        send("POST", `${path}/prune?dry_run=1`, settings, { slow: true }),
      ]);
      const best = settings.best === undefined ? run.best : (settings.best ?? project.best);
      return { settings, run, verdicts, best, keep: settings.keep ?? project.keep };
    },
    gist: agreement,
    show: (seen) => describePreview(seen, Boolean(seen.keep?.best)),
    submit: async (seen, value) => {
      const prune = value("prune") && 1;
      await send("PATCH", withQuery(path, { prune }), { ...seen.settings, if: agreement(seen) }, { slow: true });
      toast(prune ? `${counted(seen.verdicts.pruned, "checkpoint")} went to the trash` : "The policy is saved");
      await done();
    },
  });
}

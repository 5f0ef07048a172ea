// A run's retention policy: in words, and as a form that previews what it would remove.
import { send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { bytes, counted, integer, splitList } from "../lib/format.js";
import { debounced, newestOnly } from "../lib/live.js";
import { runApi } from "../lib/urls.js";
import { button, checkbox, field, iconButton } from "./controls.js";
import { openDialog } from "./dialog.js";
import { explain, notice, toast } from "./states.js";

const STEPS_SHOWN = 40;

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

/** @param {string} label @param {number | null | undefined} value @param {string} placeholder */
const countInput = (label, value, placeholder) =>
  h("input", { type: "number", min: 1, step: 1, value, placeholder, "aria-label": label });

/** @param {HTMLInputElement} input */
const countOf = (input) => (input.value ? Number(input.value) : undefined);

/** @param {KeepPolicy} keep @param {() => void} changed */
function policyForm(keep, changed) {
  const last = countInput("Last", keep.last, "none");
  const best = countInput("Best", keep.best, "none");
  const crash = countInput("Crash saves", keep.crash, "1");
  const full = countInput("Whole, with their optimizer", keep.full, "all");
  const unscored = h("input", { value: [keep.unscored ?? []].flat().join(", "), placeholder: "mmlu, gsm8k" });
  const offSchedule = checkbox("Saves at steps that match no interval", { checked: keep.off_schedule });
  const intervals = h("div", { class: "stack" });

  /** @param {{steps?: number, last?: number | null}} rule */
  function addInterval(rule) {
    const drop = iconButton("close", "Remove this interval", () => {
      row.remove();
      changed();
    });
    const inputs = [countInput("Interval", rule.steps, "1000"), countInput("How many", rule.last, "all")];
    const row = h("div", { class: "row" }, "Every", inputs[0], "steps, the last", inputs[1], drop);
    intervals.append(row);
  }

  /** @returns {KeepPolicy} */
  function read() {
    const every = [...intervals.children].flatMap((row) => {
      const [steps, count] = [...row.querySelectorAll("input")].map(countOf);
      return steps === undefined ? [] : [{ steps, last: count }];
    });
    const names = splitList(unscored.value);
    return {
      last: countOf(last),
      best: countOf(best),
      crash: countOf(crash),
      full: countOf(full),
      every: every.length ? every : undefined,
      off_schedule: offSchedule.querySelector("input")?.checked || undefined,
      unscored: names.length ? names : undefined,
    };
  }

  keep.every?.forEach(addInterval);
  const add = button("Add an interval", () => addInterval({}), { icon: "plus" });
  const element = h(
    "div",
    { class: "stack", oninput: changed },
    h("div", { class: "fields" }, field("Last", last), field("Best", best), field("Crash saves", crash)),
    intervals,
    h("div", { class: "row" }, add, offSchedule),
    field("Whole, with their optimizer", full, "The last this many. Older ones are slimmed to their weights."),
    field("Those that still lack these metrics", unscored),
  );
  return { element, read };
}

/** @param {Verdicts} verdicts */
function describePreview({ items, pruned_bytes }) {
  const going = items.filter((item) => !item.keep).map((item) => integer(item.step));
  if (!going.length) return notice("info", `Nothing would go: ${counted(items.length, "checkpoint")} would stay.`);
  const summary = `${going.length} of ${counted(items.length, "checkpoint")} would go (${bytes(pruned_bytes)})`;
  const steps = going.slice(0, STEPS_SHOWN).join(" · ") + (going.length > STEPS_SHOWN ? " · …" : "");
  return notice("warn", h("div", {}, h("strong", {}, summary), h("p", {}, `Steps ${steps}`)));
}

/** @param {Verdicts} verdicts */
const describeSlimming = ({ slimmed, slimmed_bytes }) =>
  slimmed > 0 &&
  notice("warn", `${counted(slimmed, "checkpoint")} would lose the optimizer (${bytes(slimmed_bytes)}).`);

/** @param {Verdicts} verdicts */
const describeAll = (verdicts) => h("div", { class: "stack" }, describePreview(verdicts), describeSlimming(verdicts));

/** @param {Run} run @param {() => Promise<unknown>} done */
export function editRetention(run, done) {
  const preview = h("div", { "aria-live": "polite" });
  const tryOut = newestOnly(
    () => send("POST", `${runApi(run)}/prune?dry_run=1`, { keep: policy() }).then(describeAll, explain),
    (result) => fill(preview, result),
  );
  const form = policyForm(run.keep ?? {}, debounced(tryOut));
  const onchange = (/** @type {Event & {target: HTMLInputElement}} */ event) => {
    form.element.hidden = event.target.checked;
    tryOut();
  };
  const policy = () => (form.element.hidden ? null : form.read());
  form.element.hidden = run.keep !== null && run.inherited.includes("keep");
  tryOut();
  openDialog({
    title: "Retention",
    body: [
      h("p", {}, "A checkpoint stays if any rule keeps it. Latest, best and tagged ones always do."),
      checkbox("Follow the project's policy", { checked: form.element.hidden, onchange }),
      form.element,
      preview,
      checkbox("Move them to the trash now, not at the next save", { name: "prune" }),
    ],
    confirm: "Save policy",
    submit: async (value) => {
      await send("PATCH", runApi(run), { keep: policy() });
      /** @type {Verdicts | null} */
      const result = value("prune") ? await send("POST", `${runApi(run)}/prune`) : null;
      toast(result ? `${counted(result.pruned, "checkpoint")} went to the trash` : "The policy is saved");
      await done();
    },
  });
}

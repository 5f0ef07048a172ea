// One run's curves, with its checkpoints, its restarts and the stretches that they replaced.
import { fill, h } from "../lib/dom.js";
import { integer } from "../lib/format.js";
import { Board, POINTS } from "./board.js";
import { fetchDetailed } from "./series.js";

const REPLACED_SHOWN = 8;

/** @param {Checkpoint} checkpoint @returns {Mark["kind"]} */
function kindOf({ health, reasons, abandoned }) {
  if (abandoned) return "checkpoint";
  if (health !== "ok") return "unhealthy";
  return reasons?.includes("best") ? "best" : "checkpoint";
}

/** @param {Checkpoint} checkpoint @returns {Mark} */
function checkpointMark(checkpoint) {
  const { step, tags, abandoned } = checkpoint;
  const kind = kindOf(checkpoint);
  const notes = [abandoned ? "abandoned" : kind === "checkpoint" ? [] : kind, tags].flat().join(", ");
  return { step, kind, label: `Checkpoint ${integer(step)}${notes && ` (${notes})`}` };
}

/**
 * One mark at each point that the live curve was resumed from. It is a rewind if somebody chose to go back there.
 * @param {Attempt[]} attempts @returns {Mark[]}
 */
function restartMarks(attempts) {
  const chosen = new Set(attempts.filter((attempt) => attempt.rewind).map((attempt) => attempt.resume?.id));
  const marks = new Map();
  for (const { name, live, resume } of attempts) {
    if (!live || !resume || marks.has(resume.id)) continue;
    const [kind, verb] = chosen.has(resume.id) ? ["rewind", "Rewound to"] : ["resume", "Resumed from"];
    marks.set(resume.id, { step: resume.step, kind, label: `${verb} step ${integer(resume.step)} by ${name}` });
  }
  return [...marks.values()];
}

function legend() {
  const entries = {
    checkpoint: "Checkpoint",
    best: "Best",
    resume: "Resume",
    rewind: "Rewind",
    ghost: "Abandoned stretch",
    broken: "NaN or infinite",
  };
  return Object.entries(entries).map(([kind, label]) => h("span", {}, h("i", { class: `key ${kind}` }), label));
}

/** @param {RunName} run @param {Visit} visit */
export function runCurves(run, visit) {
  /** @type {CurveAttempt[]} */
  let replaced = [];

  /** @param {string[]} names @param {StepRange | null} range */
  async function load(names, range) {
    const attempts = replaced.slice(-REPLACED_SHOWN);
    const queries = [{}, ...attempts.map(({ name, replaced_from }) => ({ attempt: name, from: replaced_from }))];
    const [current, ...old] = await Promise.all(
      queries.map((query) => fetchDetailed(run, { ...query, name: names, points: POINTS }, range, visit.signal)),
    );
    /** @param {string} name @returns {Line[]} */
    const linesOf = (name) => [
      ...old.map((curves, index) => {
        const label = `${attempts[index].name}, abandoned`;
        return { label, color: "--muted", points: curves.get(name) ?? [], ghost: true };
      }),
      { label: name, color: "--series-0", points: current.get(name) ?? [] },
    ];
    return new Map(names.map((name) => [name, linesOf(name)]));
  }

  const leftOut = h("span");
  const board = new Board(visit, load, [legend(), leftOut]);
  return {
    element: board.element,
    /** @param {string[]} names @param {CurveAttempt[]} stretches @param {Attempt[]} attempts @param {Checkpoint[]} checkpoints */
    update(names, stretches, attempts, checkpoints) {
      replaced = stretches.filter((stretch) => (stretch.replaced_from ?? Infinity) <= stretch.last_step);
      const note = `Only the last ${REPLACED_SHOWN} of ${integer(replaced.length)} abandoned stretches are drawn`;
      fill(leftOut, replaced.length > REPLACED_SHOWN && note);
      return board.update(names, [...restartMarks(attempts), ...checkpoints.map(checkpointMark)]);
    },
  };
}

// One run's curves, with its checkpoints, its rewinds and the stretches that they replaced.
import { h } from "../lib/dom.js";
import { integer } from "../lib/format.js";
import { Board, POINTS } from "./board.js";
import { fetchDetailed } from "./series.js";

const REPLACED_SHOWN = 8;

/** @param {Checkpoint} checkpoint @returns {Mark} */
function checkpointMark({ step, health, reasons, tags }) {
  const kind = health !== "ok" ? "unhealthy" : reasons?.includes("best") ? "best" : "checkpoint";
  const notes = [kind === "checkpoint" ? [] : kind, tags].flat().join(", ");
  return { step, kind, label: `Checkpoint ${integer(step)}${notes && ` (${notes})`}` };
}

/** It stands at the step that the job went back to. @param {CurveAttempt} attempt @returns {Mark} */
function rewindMark({ name, last_step, replaced_from }) {
  const step = Math.max((replaced_from ?? 0) - 1, 0);
  return { step, kind: "rewind", label: `Rewound from step ${integer(last_step)} of ${name}` };
}

function legend() {
  const entries = {
    checkpoint: "Checkpoint",
    best: "Best",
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

  const board = new Board(visit, load, legend());
  return {
    element: board.element,
    /** @param {string[]} names @param {CurveAttempt[]} attempts @param {Checkpoint[]} checkpoints */
    update(names, attempts, checkpoints) {
      replaced = attempts.filter((attempt) => (attempt.replaced_from ?? Infinity) <= attempt.last_step);
      return board.update(names, [...checkpoints.map(checkpointMark), ...replaced.map(rewindMark)]);
    },
  };
}

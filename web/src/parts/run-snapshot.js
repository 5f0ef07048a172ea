// All that a run's page shows, as of one moment.
import { get, getAll, getRun } from "../lib/api.js";
import { scoring } from "../lib/scores.js";
import { runApi } from "../lib/urls.js";

/**
 * @typedef {object} Snapshot
 * @property {Run} run
 * @property {RunStatus | null} status Null for a run of releases, which has no job.
 * @property {Trouble["reasons"]} troubles
 * @property {MetricNames} metrics
 * @property {string[]} names Those of the metrics.
 * @property {string} score The metric that `best` goes by.
 * @property {Checkpoint[]} drafts
 * @property {Checkpoint[]} saved Oldest first, with retention's verdicts.
 * @property {string} version Changes when `saved` may have.
 */

/** @param {Run} run @param {Snapshot | null} previous @param {AbortSignal} signal @returns {Promise<Snapshot>} */
async function takeSnapshot(run, previous, signal) {
  const path = runApi(run);
  const [metrics, drafts, events, status, troubles] = await Promise.all([
    /** @type {Promise<MetricNames>} */ (getAll(`${path}/metrics`, {}, signal)),
    getAll(`${path}/checkpoints`, { state: "draft", order: "desc" }, signal),
    get(`${path}/events`, { limit: 1 }, signal),
    run.versioned ? null : get(`${path}/status`, {}, signal),
    get("/v1/attention", { project: run.project, run: run.run }, signal),
  ]);
  const names = metrics.items.map((item) => item.name);
  const score = scoring(run.best, names).metric;
  // The verdicts cover every checkpoint, which can be megabytes, so they are fetched only after a change.
  const scores = metrics.items.find((item) => item.name === score);
  const version = JSON.stringify([
    run.checkpoints,
    run.latest,
    run.keep,
    run.best,
    events.items,
    scores,
    status?.restart.resume,
  ]);
  const saved = previous?.version === version ? previous.saved : (await get(`${path}/retention`, {}, signal)).items;
  return {
    run,
    status,
    troubles: troubles.items[0]?.reasons ?? [],
    metrics,
    names,
    score,
    drafts: drafts.items,
    saved,
    version,
  };
}

/** A function that takes a new snapshot at each call. @param {Run} first @param {AbortSignal} signal */
export function snapshots(first, signal) {
  /** @type {Snapshot | null} */
  let last = null;
  return async () => (last = await takeSnapshot(last ? await getRun(runApi(first), signal) : first, last, signal));
}

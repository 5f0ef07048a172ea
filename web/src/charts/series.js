// Fetching curves, and turning them into what a chart draws.
import { get } from "../lib/api.js";
import { runApi } from "../lib/urls.js";

/**
 * Thinned curves by name. What is not finite becomes NaN or an infinity.
 * @param {RunName} run @param {Query} query @param {AbortSignal} signal @returns {Promise<Map<string, Point[]>>}
 */
export async function fetchSeries(run, query, signal) {
  /** @type {{series: Record<string, [number, MetricValue][]>}} */
  const { series } = await get(`${runApi(run)}/metrics`, query, signal);
  return new Map(
    Object.entries(series).map(([name, points]) => [name, points.map(([step, value]) => [step, Number(value)])]),
  );
}

/**
 * Whole curves, with the steps of `range` in more detail. The coarse points around it carry a sparse line to the edges.
 * @param {RunName} run @param {Query} query @param {StepRange | null} range @param {AbortSignal} signal
 */
export async function fetchDetailed(run, query, range, signal) {
  if (!range) return fetchSeries(run, query, signal);
  const from = Math.max(range[0], Number(query.from ?? 0));
  const to = range[1];
  const [curves, details] = await Promise.all([
    fetchSeries(run, query, signal),
    from <= to ? fetchSeries(run, { ...query, from, to }, signal) : new Map(),
  ]);
  for (const [name, points] of curves) {
    const before = points.filter(([step]) => step < from);
    curves.set(name, [...before, ...(details.get(name) ?? []), ...points.filter(([step]) => step > to)]);
  }
  return curves;
}

/**
 * An exponential moving average, corrected so that its start is not pulled towards zero.
 * @param {Point[]} points @param {number} weight @returns {Point[]}
 */
function averaged(points, weight) {
  let mean = 0;
  let total = 0;
  return points.map(([step, value]) => {
    if (!Number.isFinite(value)) return [step, value];
    total = total * weight + 1;
    mean += (value - mean) / total; // in this form a constant stays exact
    return [step, mean];
  });
}

/**
 * Averages forwards and then backwards, so that the line does not lag behind the values.
 * @param {Point[]} points @param {number} weight From 0 to below 1.
 */
export const smoothed = (points, weight) => averaged(averaged(points, weight).reverse(), weight).reverse();

/**
 * One row for each step, as dygraphs wants: null where a curve has no point, NaN where its line must break.
 * @param {Point[][]} curves
 */
export function toRows(curves) {
  /** @type {Map<number, (number | null)[]>} */
  const rows = new Map();
  curves.forEach((points, index) => {
    for (const [step, value] of points) {
      const row = rows.get(step) ?? [step, ...curves.map(() => null)];
      row[index + 1] = Number.isFinite(value) ? value : NaN;
      rows.set(step, row);
    }
  });
  return [...rows.values()].sort((a, b) => Number(a[0]) - Number(b[0]));
}

/** The point nearest to `step`, unless the curve ends before it or starts after it. @param {Point[]} points @param {number} step */
export function pointNear(points, step) {
  const index = points.findIndex(([at]) => at >= step);
  if (index <= 0) return points[0]?.[0] === step ? points[0] : null;
  const [before, after] = [points[index - 1], points[index]];
  return step - before[0] < after[0] - step ? before : after;
}

// A curve the size of a word.
import { svg } from "../lib/dom.js";
import { fullName } from "../lib/urls.js";
import { fetchSeries } from "./series.js";

const WIDTH = 112;
const HEIGHT = 26;
const MARGIN = 3;
const CACHE_SIZE = 500;

/** Curves by their summary, so that a list that refreshes asks only for those that changed. @type {Map<string, Point[]>} */
const cache = new Map();

/** @param {number[]} values @param {number} start @param {number} end */
function scale(values, start, end) {
  const low = Math.min(...values);
  const span = Math.max(...values) - low;
  return (/** @type {number} */ value) => (start + (span ? (value - low) / span : 0.5) * (end - start)).toFixed(1);
}

/** @param {Point[]} points */
function shapes(points) {
  const finite = points.filter(([, value]) => Number.isFinite(value));
  const steps = points.map(([step]) => step);
  const values = finite.map(([, value]) => value);
  const x = scale(steps, MARGIN, WIDTH - MARGIN);
  const y = scale(values, HEIGHT - MARGIN, MARGIN);
  const last = finite.at(-1);
  const broken = points.find(([, value]) => !Number.isFinite(value));
  return [
    svg("polyline", { points: finite.map(([step, value]) => `${x(step)},${y(value)}`).join(" ") }),
    ...(last ? [svg("circle", { cx: x(last[0]), cy: y(last[1]), r: 2 })] : []),
    ...(broken ? [svg("circle", { class: "broken", cx: x(broken[0]), cy: MARGIN, r: 2.5 })] : []),
  ];
}

/** @param {RunName} run @param {string} name @param {MetricSummary} summary @param {AbortSignal} signal */
export function sparkline(run, name, summary, signal) {
  const element = svg("svg", { class: "sparkline", width: WIDTH, height: HEIGHT, role: "img" }, svg("title", {}, name));
  const key = JSON.stringify([fullName(run), name, summary]);

  async function draw() {
    const points = cache.get(key) ?? (await fetchSeries(run, { name, points: 48 }, signal)).get(name) ?? [];
    if (cache.size >= CACHE_SIZE) cache.clear();
    cache.set(key, points);
    element.append(...shapes(points));
  }

  // The row is complete without its curve, and the list itself reports a server that is away.
  draw().catch(() => element.remove());
  return element;
}

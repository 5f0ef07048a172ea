// The axis of values: its range, its ticks, and labels that all differ.

/** Values that are closer than this, relative to their size, differ only by rounding. */
const FLAT = 1e-12;
const UNITS = ["", "K", "M", "B", "T"];

/** Whether the ends of a range are far enough apart for its labels to differ. @param {number} low @param {number} high */
export const isSpread = (low, high) => high - low > FLAT * Math.abs(high);

/**
 * What the lines reach within `steps`, with the points on either side that carry them to the edges.
 * @param {Point[][]} curves @param {StepRange | null} steps @returns {ValueRange | null}
 */
function reach(curves, steps) {
  const [from, to] = steps ?? [-Infinity, Infinity];
  let [low, high] = [Infinity, -Infinity];
  for (const points of curves) {
    for (const [at, [step, value]] of points.entries()) {
      const isInView = (points[at + 1]?.[0] ?? step) >= from && (points[at - 1]?.[0] ?? step) <= to;
      if (isInView && Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  if (low > high) return null;
  if (isSpread(low, high)) return [low, high];
  const margin = Math.abs(high) / 10 || 1;
  return [high - margin, high + margin];
}

/**
 * The live curves are seen whole. Abandoned ones may have blown up, so they get only as much room again on each side.
 * @param {Point[][]} live @param {Point[][]} abandoned @param {StepRange | null} steps @returns {ValueRange}
 */
export function valueRange(live, abandoned, steps) {
  const [own, other] = [reach(live, steps), reach(abandoned, steps)];
  if (!own || !other) return own ?? other ?? [1, 2];
  const [low, high] = own;
  return [Math.min(low, Math.max(other[0], 2 * low - high)), Math.max(high, Math.min(other[1], 2 * high - low))];
}

/** Multiples of 1, 2 or 5 times a power of ten. @param {ValueRange} range @param {number} most */
function evenTicks([low, high], most) {
  const least = high / most - low / most;
  const power = 10 ** Math.floor(Math.log10(least));
  const gap = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.ceil(low / gap - 1e-6);
  const count = Math.floor(high / gap + 1e-6) - first + 1;
  return Array.from({ length: Math.min(count, most + 1) }, (_, at) => (first + at) * gap);
}

/** @param {ValueRange} range @param {number} most */
function logTicks([low, high], most) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const powers = Array.from({ length: last - first + 1 }, (_, at) => first + at);
  const inRange = (/** @type {number[]} */ factors) =>
    powers
      .flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`)))
      .filter((v) => v >= low && v <= high);
  const ticks =
    [
      [1, 2, 5],
      [1, 3],
    ]
      .map(inRange)
      .find((all) => all.length <= most) ?? inRange([1]);
  return ticks.filter((_, at) => at % Math.ceil(ticks.length / (most + 1)) === 0);
}

/** A tick is a round number, so it is written in full, less the error of its arithmetic. @param {number} tick */
function label(tick) {
  const value = Number(tick.toPrecision(14));
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-3)) return value.toExponential();
  const unit = size < 1e4 ? 0 : Math.floor(Math.log10(size) / 3);
  return `${Number((value / 1000 ** unit).toPrecision(14))}${UNITS[unit]}`;
}

/** In the form that dygraphs wants. @param {ValueRange} range @param {boolean} log @param {number} most */
export function valueTicks(range, log, most) {
  const ticks = log && range[1] / range[0] >= 10 ? logTicks(range, most) : evenTicks(range, most);
  return ticks.map((v) => ({ v, label: label(v) }));
}

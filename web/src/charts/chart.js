// One metric's chart. Dygraphs writes its legend and titles as markup, so those parts of it are switched off, and it
// is never given a name: its series are numbered, and the title and the readout are our own text nodes.
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { color, faded, theme } from "../lib/theme.js";
import { iconButton } from "../parts/controls.js";
import { badge, muted } from "../parts/layout.js";
import { valueRange, valueTicks } from "./axis.js";
import { paintMarks } from "./marks.js";
import { pointNear, smoothed, toRows } from "./series.js";

/**
 * `values` has the range of each chart that was zoomed vertically, by its name.
 * @typedef {{range: StepRange | null, values: Map<string, ValueRange>, log: boolean, smoothing: number}} ChartView
 * @typedef {{steps: (range: StepRange) => void, values: (name: string, range: ValueRange) => void, reset: () => void}} Zoom
 */

Dygraph.PLUGINS.splice(0, Infinity, Dygraph.Plugins.Axes, Dygraph.Plugins.Grid);

const MAX_DOTS = 25;
const MIN_POINTS_TO_SMOOTH = 100;
const MARK_REACH_PX = 6;
const MARKS_READ = 3;
const TICK_GAP_PX = 26;
const DIGIT_PX = 7;
/** How each key moves the two ends of the range, in widths of it. */
const KEY_MOVES = new Map([
  ["+", [0.25, -0.25]],
  ["=", [0.25, -0.25]],
  ["-", [-0.5, 0.5]],
  ["ArrowLeft", [-0.25, -0.25]],
  ["ArrowRight", [0.25, 0.25]],
]);
/** The top comes down, or goes up, since it is spikes that flatten a loss. */
const KEY_VALUE_MOVES = new Map([
  ["ArrowDown", [0, -0.5]],
  ["ArrowUp", [0, 1]],
]);

/** @param {[number, number]} range @param {number[]} move @returns {[number, number]} */
const moved = ([from, to], move) => [from + move[0] * (to - from), to + move[1] * (to - from)];

/** @param {number} step */
function stepLabel(step) {
  if (!Number.isInteger(step) || step < 0) return "";
  return step >= 1000 && Number(step.toPrecision(3)) === step ? format.compact(step) : format.integer(step);
}

/** @param {string} variable */
export function swatch(variable) {
  const element = h("i", { class: "swatch" });
  element.style.background = `var(${variable})`;
  return element;
}

/** The series that draw one line: with smoothing, a faint raw one as well. @param {Line} line @param {number} smoothing */
function strokes({ points, ghost, color: variable }, smoothing) {
  const isSparse = points.length <= MAX_DOTS;
  const style = {
    color: ghost ? faded(variable, 0.6) : color(variable),
    strokeWidth: ghost ? 1 : 1.6,
    strokePattern: ghost && isSparse ? [4, 3] : null,
    drawPoints: isSparse,
    highlightCircleSize: 3,
  };
  if (!smoothing || points.length < MIN_POINTS_TO_SMOOTH) return [{ points, style }];
  const faint = { ...style, color: faded(variable, 0.2), strokeWidth: 1, highlightCircleSize: 0 };
  return [
    { points, style: faint },
    { points: smoothed(points, smoothing), style },
  ];
}

/** @param {Line[]} lines @param {(value: number) => boolean} test */
const hasValue = (lines, test) => lines.some((line) => line.points.some(([, value]) => test(value)));

/** @param {Line[]} lines @param {ChartView} view */
const isLogarithmic = (lines, view) => view.log && hasValue(lines, (value) => value > 0 && value < Infinity);

/** With a gap wherever a logarithmic scale has no place for the value. @param {Line} line @returns {Line} */
const positive = (line) => ({ ...line, points: line.points.map(([step, value]) => [step, value > 0 ? value : NaN]) });

/**
 * A logarithmic scale has no place for a zoom's end at 0 or below, so the values' own end stands in.
 * @param {ValueRange | undefined} asked @param {ValueRange} whole @param {boolean} log @returns {ValueRange}
 */
function zoomedValues(asked, whole, log) {
  if (!asked || (log && asked[1] <= 0)) return whole;
  return log && asked[0] <= 0 ? [Math.min(whole[0], asked[1] / 10), asked[1]] : asked;
}

/** What the picture alone would not tell. @param {Line[]} lines @param {ChartView} view */
function caveats(lines, view) {
  const live = lines.filter((line) => !line.ghost);
  const isBroken = hasValue(live, (value) => !Number.isFinite(value));
  const scale = isLogarithmic(lines, view) ? "values ≤ 0 are hidden" : "linear, as no value is above 0";
  return [
    isBroken && badge("has NaN", "bad", "The red bands are values that are NaN or infinite"),
    view.log && hasValue(lines, (value) => value <= 0) && badge(scale, "warn"),
  ];
}

export class Chart {
  /** @type {Dygraph | null} */
  #graph = null;
  /** @type {{lines: Line[], marks: Mark[], view: ChartView} | null} */
  #shown = null;
  /** The steps and the values in view when it was last drawn. @type {StepRange} */
  #steps = [0, 0];
  /** @type {ValueRange} */
  #values = [0, 0];
  #name;
  #plot;
  #zoom;
  #summary = h("span", { class: "row" });
  #readout = h("div", { class: "readout", hidden: true });
  #removal = new AbortController();

  /** @param {string} name @param {Zoom} zoom Is told of the ranges that the user asks for. */
  constructor(name, zoom) {
    this.#name = name;
    this.#zoom = zoom;
    this.#plot = h("div", {
      class: "plot",
      tabindex: 0,
      role: "img",
      "aria-label": `${name} by step. Plus and minus zoom, left and right pan, up and down zoom the values, and 0 resets.`,
      onkeydown: (event) => this.#press(event),
    });
    const widen = iconButton("expand", `Widen ${name}`, () => this.element.classList.toggle("wide"));
    const head = h("figcaption", {}, h("h3", { title: name }, name), this.#summary, widen);
    /** @type {HTMLElement} */
    this.element = h("figure", { class: "chart" }, head, this.#plot, this.#readout);

    const observer = new ResizeObserver(() => {
      this.#graph?.resize();
      this.#draw();
    });
    observer.observe(this.#plot);
    this.#removal.signal.addEventListener("abort", () => observer.disconnect());
    theme.addEventListener("change", () => this.#draw(), { signal: this.#removal.signal });
  }

  /** @param {Line[]} lines @param {Mark[]} marks @param {ChartView} view */
  show(lines, marks, view) {
    this.#shown = { lines, marks, view };
    const live = lines.filter((line) => !line.ghost);
    const top = view.values.get(this.#name)?.[1];
    const isZoomed = top !== undefined && (top > 0 || !isLogarithmic(lines, view));
    fill(
      this.#summary,
      caveats(lines, view),
      isZoomed && badge("values zoomed", "info"),
      live.length === 1 && h("b", { title: "The last value" }, format.metric(live[0].points.at(-1)?.[1])),
    );
    this.#draw();
  }

  destroy() {
    this.#removal.abort();
    this.#graph?.destroy();
    this.#graph = this.#shown = null;
  }

  #draw() {
    if (!this.#shown || !this.#plot.clientWidth) return;
    const { lines, marks, view } = this.#shown;
    const log = isLogarithmic(lines, view);
    const drawn = log ? lines.map(positive) : lines;
    const series = drawn.flatMap((line) => strokes(line, view.smoothing));
    const rows = toRows(series.map(({ points }) => points));
    this.#plot.classList.toggle("blank", !rows.length);
    if (!rows.length) return;
    const only = rows.length === 1 ? Number(rows[0][0]) : null;
    const [live, abandoned] = [false, true].map((ghost) =>
      drawn.filter((line) => Boolean(line.ghost) === ghost).map((line) => line.points),
    );
    this.#values = zoomedValues(view.values.get(this.#name), valueRange(live, abandoned, view.range), log);
    const ticks = valueTicks(this.#values, log, Math.floor(this.#plot.clientHeight / TICK_GAP_PX) - 1);
    const axisLabelWidth = DIGIT_PX * Math.max(5, ...ticks.map(({ label }) => label.length));
    const options = {
      valueRange: this.#values,
      axes: {
        x: { drawGrid: false, pixelsPerLabel: 56, axisLabelWidth: 70, axisLabelFormatter: stepLabel },
        y: { axisLabelWidth, ticker: () => ticks },
      },
      labels: ["step", ...series.map((_, index) => `s${index}`)],
      series: Object.fromEntries(series.map(({ style }, index) => [`s${index}`, style])),
      dateWindow: view.range ?? (only === null ? null : [only - 1, only + 1]),
      logscale: log,
      gridLineColor: color("--line"),
      axisLineColor: color("--line"),
      /** @param {CanvasRenderingContext2D} canvas @param {import("./marks.js").Area} area @param {Dygraph} graph */
      underlayCallback: (canvas, area, graph) => paintMarks(canvas, area, graph, lines, marks),
    };
    if (this.#graph) this.#graph.updateOptions({ ...options, file: rows });
    else this.#graph = new Dygraph(this.#plot, rows, { ...this.#fixedOptions(), ...options });
    this.#steps = this.#graph.xAxisRange();
  }

  #fixedOptions() {
    return {
      connectSeparatedPoints: true,
      pointSize: 2,
      gridLineWidth: 1,
      axisLabelFontSize: 11,
      xRangePad: 6,
      yRangePad: 12,
      // Without the touch handlers, which would keep a phone from scrolling past a chart.
      interactionModel: {
        mousedown: Dygraph.defaultInteractionModel.mousedown,
        willDestroyContextMyself: true,
        dblclick: () => this.#zoom.reset(),
      },
      /** @param {number} from @param {number} to @param {ValueRange[]} values */
      zoomCallback: (from, to, [values]) => {
        if (from === this.#steps[0] && to === this.#steps[1]) this.#zoom.values(this.#name, values);
        else this.#zoom.steps([from, to]);
      },
      highlightCallback: (/** @type {Event} */ _, /** @type {number} */ step) => this.#read(step),
      unhighlightCallback: () => (this.#readout.hidden = true),
    };
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (!this.#graph || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "0") this.#zoom.reset();
    const [stepMove, valueMove] = [KEY_MOVES.get(event.key), KEY_VALUE_MOVES.get(event.key)];
    if (stepMove || valueMove) event.preventDefault();
    if (stepMove) this.#zoom.steps(moved(this.#shown?.view.range ?? this.#steps, stepMove));
    if (valueMove) this.#zoom.values(this.#name, moved(this.#values, valueMove));
  }

  /** Shows the values at `step` beside the pointer. @param {number} step */
  #read(step) {
    const graph = this.#graph;
    if (!graph || !this.#shown) return;
    const x = graph.toDomXCoord(step);
    const values = this.#shown.lines.map((line) => {
      const point = pointNear(line.points, step);
      return point && h("div", {}, swatch(line.color), muted(line.label), h("b", {}, format.metric(point[1])));
    });
    const near = this.#shown.marks.filter((mark) => Math.abs(graph.toDomXCoord(mark.step) - x) <= MARK_REACH_PX);
    const labels = near.slice(0, MARKS_READ).map((mark) => mark.label);
    if (near.length > MARKS_READ) labels.push(`and ${format.integer(near.length - MARKS_READ)} more marks`);
    const notes = labels.map((label) => h("div", {}, muted(label)));
    fill(this.#readout, h("strong", {}, `Step ${format.integer(step)}`), values, notes);
    this.#readout.hidden = false;
    const width = this.#readout.offsetWidth;
    const left = x > this.#plot.clientWidth / 2 ? x - width - 8 : x + 24;
    this.#readout.style.left = `${Math.max(left, 0)}px`;
  }
}

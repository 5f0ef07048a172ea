// One metric's chart. Dygraphs writes its legend and titles as markup, so those parts of it are switched off, and it
// is never given a name: its series are numbered, and the title and the readout are our own text nodes.
import { fill, h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { color, faded, theme } from "../lib/theme.js";
import { iconButton } from "../parts/controls.js";
import { badge, muted } from "../parts/layout.js";
import { paintMarks } from "./marks.js";
import { pointNear, smoothed, toRows } from "./series.js";

/** @typedef {{range: StepRange | null, log: boolean, smoothing: number}} ChartView */

Dygraph.PLUGINS.splice(0, Infinity, Dygraph.Plugins.Axes, Dygraph.Plugins.Grid);

const MAX_DOTS = 25;
const MIN_POINTS_TO_SMOOTH = 100;
const MARK_REACH_PX = 6;
/** How each key moves the two ends of the range, in widths of it. */
const KEY_MOVES = new Map([
  ["+", [0.25, -0.25]],
  ["=", [0.25, -0.25]],
  ["-", [-0.5, 0.5]],
  ["ArrowLeft", [-0.25, -0.25]],
  ["ArrowRight", [0.25, 0.25]],
]);

/** @param {number} value */
function valueLabel(value) {
  const size = Math.abs(value);
  if (size >= 1e4 && size < 1e15) return format.compact(value);
  const rounded = Number(value.toPrecision(4));
  return size >= 1e15 || (size > 0 && size < 1e-3) ? rounded.toExponential() : String(rounded);
}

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

export class Chart {
  /** @type {Dygraph | null} */
  #graph = null;
  /** @type {{lines: Line[], marks: Mark[], view: ChartView} | null} */
  #shown = null;
  /** The range of values, after a vertical drag. @type {[number, number] | null} */
  #values = null;
  #plot;
  #zoom;
  #summary = h("span", { class: "row" });
  #readout = h("div", { class: "readout", hidden: true });
  #life = new AbortController();

  /** @param {string} name @param {(range: StepRange | null) => void} zoom Called when the user asks for a range. */
  constructor(name, zoom) {
    this.#zoom = zoom;
    this.#plot = h("div", {
      class: "plot",
      tabindex: 0,
      role: "img",
      "aria-label": `${name} by step. Plus and minus zoom, the arrows pan, and 0 resets.`,
      onkeydown: (event) => this.#press(event),
    });
    const widen = iconButton("expand", `Widen ${name}`, () => this.element.classList.toggle("wide"));
    const head = h("figcaption", {}, h("h3", { title: name }, name), this.#summary, widen);
    /** @type {HTMLElement} */
    this.element = h("figure", { class: "chart" }, head, this.#plot, this.#readout);

    const observer = new ResizeObserver(() => (this.#graph ? this.#graph.resize() : this.#draw()));
    observer.observe(this.#plot);
    this.#life.signal.addEventListener("abort", () => observer.disconnect());
    theme.addEventListener("change", () => this.#draw(), { signal: this.#life.signal });
  }

  /** @param {Line[]} lines @param {Mark[]} marks @param {ChartView} view */
  show(lines, marks, view) {
    this.#shown = { lines, marks, view };
    const live = lines.filter((line) => !line.ghost);
    const isBroken = lines.some((line) => line.points.some(([, value]) => !Number.isFinite(value)));
    fill(
      this.#summary,
      isBroken && badge("has NaN", "bad", "The red bands are values that are NaN or infinite"),
      live.length === 1 && h("b", { title: "The last value" }, format.metric(live[0].points.at(-1)?.[1])),
    );
    this.#draw();
  }

  destroy() {
    this.#life.abort();
    this.#graph?.destroy();
    this.#graph = this.#shown = null;
  }

  #draw() {
    if (!this.#shown || !this.#plot.clientWidth) return;
    const { lines, marks, view } = this.#shown;
    const series = lines.flatMap((line) => strokes(line, view.smoothing));
    const rows = toRows(series.map(({ points }) => points));
    if (!rows.length) return;
    const only = rows.length === 1 ? Number(rows[0][0]) : null;
    if (!view.range || (view.log && this.#values && this.#values[0] <= 0)) this.#values = null;
    const options = {
      valueRange: this.#values,
      labels: ["step", ...series.map((_, index) => `s${index}`)],
      series: Object.fromEntries(series.map(({ style }, index) => [`s${index}`, style])),
      dateWindow: view.range ?? (only === null ? null : [only - 1, only + 1]),
      logscale: view.log && lines.some((line) => line.points.some(([, value]) => value > 0)),
      gridLineColor: color("--line"),
      axisLineColor: color("--line"),
      /** @param {CanvasRenderingContext2D} canvas @param {import("./marks.js").Area} area @param {Dygraph} graph */
      underlayCallback: (canvas, area, graph) => paintMarks(canvas, area, graph, lines, marks),
    };
    if (this.#graph) this.#graph.updateOptions({ ...options, file: rows });
    else this.#graph = new Dygraph(this.#plot, rows, { ...this.#fixedOptions(), ...options });
  }

  #fixedOptions() {
    return {
      connectSeparatedPoints: true,
      pointSize: 2,
      gridLineWidth: 1,
      axisLabelFontSize: 11,
      xRangePad: 6,
      yRangePad: 12,
      axes: {
        x: { drawGrid: false, pixelsPerLabel: 56, axisLabelWidth: 70, axisLabelFormatter: stepLabel },
        y: { pixelsPerLabel: 28, axisLabelWidth: 46, axisLabelFormatter: valueLabel },
      },
      // Without the touch handlers, which would keep a phone from scrolling past a chart.
      interactionModel: {
        mousedown: Dygraph.defaultInteractionModel.mousedown,
        willDestroyContextMyself: true,
        dblclick: () => this.#zoom(null),
      },
      /** @param {number} from @param {number} to @param {[number, number][]} values */
      zoomCallback: (from, to, [values]) => {
        if (this.#graph?.isZoomed("y")) this.#values = values;
        this.#zoom([from, to]);
      },
      highlightCallback: (/** @type {Event} */ _, /** @type {number} */ step) => this.#read(step),
      unhighlightCallback: () => (this.#readout.hidden = true),
    };
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (!this.#graph || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "0") this.#zoom(null);
    const move = KEY_MOVES.get(event.key);
    if (!move) return;
    event.preventDefault();
    const [from, to] = this.#shown?.view.range ?? this.#graph.xAxisRange();
    this.#zoom([from + move[0] * (to - from), to + move[1] * (to - from)]);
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
    const notes = near.slice(0, 3).map((mark) => h("div", {}, muted(mark.label)));
    fill(this.#readout, h("strong", {}, `Step ${format.integer(step)}`), values, notes);
    this.#readout.hidden = false;
    const width = this.#readout.offsetWidth;
    const left = x > this.#plot.clientWidth / 2 ? x - width - 8 : x + 24;
    this.#readout.style.left = `${Math.max(left, 0)}px`;
  }
}

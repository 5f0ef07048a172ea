// A grid of charts that share one range of steps, one scale and one smoothing, all of which are kept in the URL.
import { fill, h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { debounced, newestOnly } from "../lib/live.js";
import { remember } from "../lib/router.js";
import { button, checkbox, searchBox } from "../parts/controls.js";
import { empty, report } from "../parts/states.js";
import { isSpread } from "./axis.js";
import { Chart } from "./chart.js";

const CHARTS_AT_ONCE = 6;
const DEFAULT_SMOOTHING = 0.6;
export const POINTS = 1000;

/** Whole steps, at least one apart. @param {number} from @param {number} to @returns {StepRange | null} */
function stepRange(from, to) {
  if (!Number.isFinite(from) || !Number.isFinite(to)) return null;
  const first = Math.max(0, Math.floor(from));
  return [first, Math.max(first + 1, Math.ceil(to))];
}

/** A vertical zoom is "LOW,HIGH,NAME" in the URL. @param {string} text @returns {[string, ValueRange][]} */
function namedRange(text) {
  const [low, high, ...name] = text.split(",");
  return isZoomable(Number(low), Number(high)) ? [[name.join(","), [Number(low), Number(high)]]] : [];
}

/** @param {number} low @param {number} high */
const isZoomable = (low, high) => Number.isFinite(high - low) && isSpread(low, high);

/** @param {URLSearchParams} query @returns {import("./chart.js").ChartView} */
function viewFrom(query) {
  const number = (/** @type {string} */ name) => Number(query.get(name) || NaN);
  const smoothing = number("smooth");
  return {
    range: stepRange(number("from"), number("to")),
    values: new Map(query.getAll("y").flatMap(namedRange)),
    log: query.has("log"),
    smoothing: smoothing >= 0 && smoothing < 1 ? smoothing : DEFAULT_SMOOTHING,
  };
}

export class Board {
  /** @type {Map<string, Chart>} */
  #charts = new Map();
  /** @type {Map<string, Line[]>} */
  #lines = new Map();
  /** @type {string[]} */
  #names = [];
  /** @type {Mark[]} */
  #marks = [];
  #limit = CHARTS_AT_ONCE;
  #grid = h("div", { class: "charts" });
  #more = h("div", { class: "more" });
  #zoomed = h("span");
  #view;
  #filter;
  #refresh;

  /**
   * @param {Visit} visit
   * @param {(names: string[], range: StepRange | null) => Promise<Map<string, Line[]>>} load
   * @param {Child} legend
   */
  constructor({ query, signal }, load, legend) {
    this.#view = viewFrom(query);
    this.#filter = query.get("metric") ?? "";
    this.#refresh = newestOnly(
      async () => {
        const names = this.#matching().slice(0, this.#limit);
        return names.length ? load(names, this.#view.range) : new Map();
      },
      (lines) => this.#arrange(lines),
    );
    this.element = h("section", { class: "board", "aria-label": "Curves" }, this.#toolbar(), this.#grid);
    this.element.append(h("div", { class: "legend" }, legend, this.#more));
    signal.addEventListener("abort", () => this.#charts.forEach((chart) => chart.destroy()));
  }

  /** Fetches the curves again. @param {string[]} names All that there are. @param {Mark[]} marks */
  update(names, marks = []) {
    this.#names = names;
    this.#marks = marks;
    return this.#refresh();
  }

  #matching() {
    return this.#names.filter((name) => name.toLowerCase().includes(this.#filter.toLowerCase()));
  }

  #toolbar() {
    const filter = searchBox("Filter metrics", this.#filter, (text) => {
      this.#filter = text;
      remember({ metric: text });
      this.#refresh().catch(report);
    });
    const log = checkbox("Log scale", {
      checked: this.#view.log,
      onchange: (event) => {
        this.#view.log = event.target.checked;
        remember({ log: this.#view.log ? 1 : null });
        this.#draw();
      },
    });
    const slider = h("input", { type: "range", min: 0, max: 0.99, step: 0.01, value: this.#view.smoothing });
    slider.addEventListener("change", () => remember({ smooth: slider.value }));
    slider.addEventListener("input", () => {
      this.#view.smoothing = Number(slider.value);
      this.#draw();
    });
    const smoothing = h("label", { class: "check" }, "Smoothing", slider);
    return h("div", { class: "toolbar" }, filter, log, smoothing, this.#zoomed);
  }

  #fetchDetail = debounced(() => this.#refresh().catch(report));

  /** @param {StepRange | null} range */
  #zoomSteps(range) {
    this.#view.range = range && stepRange(...range);
    this.#viewChanged();
    this.#fetchDetail();
  }

  #viewChanged() {
    const { range, values } = this.#view;
    remember({ from: range?.[0], to: range?.[1], y: [...values].map(([name, ends]) => `${ends},${name}`) });
    this.#draw();
  }

  /** @type {import("./chart.js").Zoom} */
  #zoom = {
    steps: (range) => this.#zoomSteps(range),
    values: (name, range) => {
      if (isZoomable(...range)) this.#view.values.set(name, range);
      this.#viewChanged();
    },
    reset: () => {
      this.#view.values.clear();
      this.#zoomSteps(null);
    },
  };

  /** @param {Map<string, Line[]>} lines */
  #arrange(lines) {
    this.#lines = lines;
    const names = [...lines.keys()];
    if (!names.length || JSON.stringify(names) !== JSON.stringify([...this.#charts.keys()])) {
      const old = this.#charts;
      this.#charts = new Map(names.map((name) => [name, old.get(name) ?? new Chart(name, this.#zoom)]));
      old.forEach((chart, name) => lines.has(name) || chart.destroy());
      const figures = [...this.#charts.values()].map((chart) => chart.element);
      fill(this.#grid, figures.length ? figures : empty("No metric matches"));
    }
    const hidden = this.#matching().length - names.length;
    const showMore = () => {
      this.#limit += 2 * CHARTS_AT_ONCE;
      return this.#refresh();
    };
    fill(this.#more, hidden > 0 && button(`Show more (${counted(hidden, "other metric")})`, showMore));
    this.#draw();
  }

  #draw() {
    const reset = button("Reset zoom", this.#zoom.reset);
    const isZoomed = this.#view.range || this.#view.values.size > 0;
    fill(this.#zoomed, isZoomed ? reset : h("span", { class: "muted hint" }, "Drag across a chart to zoom"));
    this.#charts.forEach((chart, name) => chart.show(this.#lines.get(name) ?? [], this.#marks, this.#view));
  }
}

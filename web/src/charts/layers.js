// How far each layer of a model has moved, as bars.
import { h } from "../lib/dom.js";
import { counted, metric } from "../lib/format.js";
import { muted } from "../parts/layout.js";
import { paged } from "../parts/table.js";

const BARS_SHOWN = 150;

/** @typedef {{name: string, tensors: TensorDiff[], change: number}} Layer */

/** The name up to its first number, as in "model.layers.7"; else all but its last part. @param {string} name */
const layerOf = (name) => /^(?:.*?\.)??\d+(?=\.)/.exec(name)?.[0] ?? (name.replace(/\.[^.]*$/, "") || name);

/** @param {TensorDiff[]} tensors @returns {Layer[]} */
function layersOf(tensors) {
  /** @type {Map<string, Layer>} */
  const layers = new Map();
  for (const tensor of tensors) {
    const name = layerOf(tensor.name);
    const layer = layers.get(name) ?? { name, tensors: [], change: 0 };
    layer.tensors.push(tensor);
    layer.change = Math.max(layer.change, Number(tensor.change ?? 0)); // a NaN stays
    layers.set(name, layer);
  }
  return [...layers.values()];
}

/** @param {Layer} layer @param {number} largest */
function bar({ name, tensors, change }, largest) {
  const unmeasured = tensors.filter((tensor) => tensor.change === null && tensor.status !== "same").length;
  const figure = change !== 0 ? metric(change) : unmeasured ? "" : "same";
  const filled = h("i", { class: !Number.isFinite(change) && "broken" });
  filled.style.width = `${Number.isFinite(change) ? (100 * change) / (largest || 1) : 100}%`;
  return h(
    "div",
    { class: "bar", role: "listitem" },
    h("code", {}, name),
    h("span", { class: "track" }, filled),
    h(
      "span",
      { class: "count" },
      h("b", {}, figure),
      unmeasured > 0 && muted(` ${counted(unmeasured, "tensor")} not comparable`),
    ),
  );
}

/** Each bar is the largest relative change among the layer's tensors. @param {TensorDiff[]} tensors */
export function layerChart(tensors) {
  const layers = layersOf(tensors);
  const largest = layers.reduce((most, { change }) => (change > most && change < Infinity ? change : most), 0);
  const bars = (/** @type {Layer[]} */ shown) => shown.map((layer) => bar(layer, largest));
  return paged(BARS_SHOWN).show(layers, (shown) => h("div", { class: "bars", role: "list" }, bars(shown)));
}

// How one checkpoint differs from another: in its weights, layer by layer, and in its files, config and metrics.
import { layerChart } from "../charts/layers.js";
import { get, getAll, getExact } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { here, navigate, remember } from "../lib/router.js";
import { checkpointApi, diffUrl, fullName, locatorOf, parseLocator, refApi, runApi, withQuery } from "../lib/urls.js";
import { suggestingInput } from "../parts/controls.js";
import { weightChoices } from "../parts/downloads.js";
import { badge, card, muted, padded, pageHead } from "../parts/layout.js";
import { placeLink } from "../parts/lineage.js";
import { deferred, empty, explain, remark, report } from "../parts/states.js";
import { paged, table } from "../parts/table.js";

/** @param {string} locator @param {AbortSignal} signal @returns {Promise<Checkpoint>} */
function resolve(locator, signal) {
  const { ref, ...run } = parseLocator(locator);
  return get(refApi(run, ref), {}, signal);
}

/** @param {string} name @param {string} label @param {string} value @param {string} near A locator in the run to suggest from. */
function locatorField(name, label, value, near) {
  const { input, nodes, suggest } = suggestingInput({
    name,
    value,
    required: true,
    size: 44,
    placeholder: "project/run@ref",
  });
  const run = parseLocator(near);
  const lookUp = async () => {
    /** @type {Page<Checkpoint>} */
    const { items } = await get(`${runApi(run)}/checkpoints`, { order: "desc" });
    const refs = ["latest", "best", ...items.flatMap((item) => item.tags), ...items.map((item) => item.step)];
    suggest(refs.map((ref) => `${fullName(run)}@${ref}`));
  };
  if (run.run) input.addEventListener("focus", () => lookUp().catch(report), { once: true });
  return h("label", { class: "check" }, label, nodes);
}

/** @param {string} a @param {string} b */
function picker(a, b) {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const data = new FormData(event.target);
    navigate(diffUrl(String(data.get("a")).trim(), String(data.get("b")).trim()));
  };
  const fields = [locatorField("a", "This", a, a), locatorField("b", "Against", b, a)];
  return h("form", { class: "row", onsubmit }, fields, h("button", { class: "primary" }, "Show the difference"));
}

/**
 * @template {Difference<any>} T
 * @param {string} title @param {T[]} items @param {(item: T) => string} name @param {(value: NonNullable<T["value"]>) => Child} cell
 */
function differenceCard(title, items, name, cell) {
  /** @param {T[]} shown */
  const render = (shown) =>
    table(
      [
        { title: "Name", class: "wrap", cell: name },
        {
          title: "This",
          class: "wrap",
          cell: (item) => (item.status === "removed" ? muted("absent") : cell(item.value)),
        },
        {
          title: "Against",
          class: "wrap",
          cell: (item) => (item.status === "added" ? muted("absent") : cell(item.against)),
        },
      ],
      shown,
    );
  return card(title, null, items.length ? paged(25).show(items, render) : padded(muted("None.")));
}

/** @param {Diff} diff */
function plainDifferences({ files, config, found_config, config_truncated, metrics }) {
  const json = (/** @type {unknown} */ value) => h("code", {}, format.asJson(value));
  const cards = [
    differenceCard("Metrics that differ", metrics, (item) => item.name, format.metric),
    differenceCard(
      "Files that differ",
      files,
      (item) => item.path,
      ({ size, sha256 }) => [format.bytes(size), " ", muted(h("code", {}, sha256.slice(0, 8)))],
    ),
    differenceCard("Config that differs", config, (item) => item.key, json),
    differenceCard("Config in the files that differs", found_config, (item) => item.key, json),
  ];
  return [
    config_truncated && remark("warn", "More config keys differ than can be listed."),
    h("div", { class: "columns" }, cards),
  ];
}

/** NaN counts as the largest change, and a tensor without a figure as the smallest. @param {TensorDiff} tensor */
const weight = ({ change }) => (change === "NaN" ? Infinity : Math.min(Number(change ?? -1), Number.MAX_VALUE));

/** @param {TensorDiff[]} tensors */
const tensorTable = (tensors) =>
  table(
    [
      { title: "Tensor", class: "wrap", cell: (tensor) => h("code", {}, tensor.name) },
      { title: "Status", cell: (tensor) => badge(tensor.status, tensor.status === "changed" ? "" : "warn") },
      { title: "Change", class: "number", cell: (tensor) => h("b", {}, format.metric(tensor.change)) },
      { title: "Largest in one element", class: "number", cell: (tensor) => format.metric(tensor.max_change) },
      { title: "Norm", class: "number", cell: (tensor) => format.metric(tensor.norm) },
    ],
    tensors,
  );

/** @param {Checkpoint} a @param {Checkpoint} b @param {Visit} visit */
async function weights(a, b, { query, signal }) {
  const asked = { against: locatorOf(b), file: query.get("file"), key: query.get("key") };
  /** @type {TensorDiff[]} */
  let tensors;
  try {
    tensors = (await getAll(`${checkpointApi(a)}/diff/tensors`, asked, signal, true)).items;
  } catch (error) {
    const choices = weightChoices(error).map(([label, choice]) =>
      h("a", { class: "button", href: here(choice) }, label),
    );
    return card("Change by layer", null, padded(explain(error, h("div", { class: "row" }, choices))));
  }
  const differing = tensors.filter(({ status }) => status !== "same").sort((x, y) => weight(y) - weight(x) || 0);
  const method = muted("The largest ‖this − against‖ / ‖against‖ among each layer's tensors");
  const count = muted(`${format.integer(differing.length)} of ${format.counted(tensors.length, "tensor")}`);
  return h(
    "div",
    { class: "sections" },
    card("Change by layer", method, layerChart(tensors)),
    card(
      "Tensors that differ",
      count,
      differing.length ? paged(25).show(differing, tensorTable) : padded(muted("None.")),
    ),
  );
}

/** @param {string[]} locators @param {Visit} visit */
async function comparison(locators, visit) {
  const [a, b] = await Promise.all(locators.map((locator) => resolve(locator, visit.signal)));
  const url = withQuery(`${checkpointApi(a)}/diff`, { against: locatorOf(b) });
  /** @type {Diff} */
  const diff = await getExact(url, ["config", "found_config"], visit.signal);
  // Names such as `latest` move, and a shared link must show the same two.
  remember({ a: locatorOf(a), b: locatorOf(b) });
  return [h("p", {}, placeLink(a), " against ", placeLink(b)), deferred(weights(a, b, visit)), plainDifferences(diff)];
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function diffPage(visit) {
  const [a, b] = ["a", "b"].map((name) => visit.query.get(name) ?? "");
  const help = h("p", {}, "Name it as PROJECT/RUN@REF, where REF is a step, a tag, latest or best.");
  const content =
    a && b
      ? await comparison([a, b], visit).catch(explain)
      : h("div", { class: "card" }, empty("Choose the other checkpoint", help));
  return { title: "Difference", body: [pageHead({ title: "Difference of two checkpoints" }), picker(a, b), content] };
}

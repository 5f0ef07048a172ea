// A checkpoint's tensors as a tree of their dotted names. A branch is built when it is opened.
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { compact, counted, integer } from "../lib/format.js";
import { checkpointApi } from "../lib/urls.js";
import { button } from "./controls.js";
import { badge, muted } from "./layout.js";
import { empty } from "./states.js";
import { paged } from "./table.js";

const PAGES_AT_ONCE = 5;
const CHILDREN_SHOWN = 100;
const naturally = new Intl.Collator("en", { numeric: true }).compare;

class Branch {
  /** @type {Map<string, Branch>} */
  branches = new Map();
  /** @type {[string, Tensor][]} */
  leaves = [];
  tensors = 0;
  elements = 0;
  nan = false;

  /** @param {string[]} path @param {Tensor} tensor */
  add([name, ...rest], tensor) {
    this.tensors++;
    this.elements += elementsOf(tensor);
    this.nan ||= tensor.nan === true;
    if (!rest.length) {
      this.leaves.push([name, tensor]);
      return;
    }
    const branch = this.branches.get(name) ?? new Branch();
    this.branches.set(name, branch);
    branch.add(rest, tensor);
  }
}

const elementsOf = (/** @type {Tensor} */ tensor) => tensor.shape.reduce((product, size) => product * size, 1);

/** @param {string} name @param {boolean | null} nan @param {Child} detail @param {number} elements */
const cells = (name, nan, detail, elements) => [
  h("code", { class: "label" }, name, " ", nan && badge("NaN", "bad")),
  muted(detail),
  h("span", { class: "count", title: counted(elements, "element") }, compact(elements)),
];

/** @param {string} name @param {Tensor} tensor */
function leafRow(name, tensor) {
  const detail = h("code", {}, `${tensor.dtype ?? "?"} [${tensor.shape.join(", ")}]`);
  return h("div", { class: "node", title: tensor.name }, cells(name, tensor.nan, detail, elementsOf(tensor)));
}

/** @param {string} name @param {Branch} branch @param {{isFile?: boolean, open?: boolean}} options @returns {Node} */
function branchRow(name, branch, { isFile = false, open = false } = {}) {
  // A chain without choices reads better as one name.
  if (!isFile && branch.leaves.length + branch.branches.size === 1) {
    for (const [child, tensor] of branch.leaves) return leafRow(`${name}.${child}`, tensor);
    for (const [child, only] of branch.branches) return branchRow(`${name}.${child}`, only, { open });
  }
  const summary = cells(name, branch.nan, counted(branch.tensors, "tensor"), branch.elements);
  const details = h("details", { open }, h("summary", { class: "node" }, summary));
  details.addEventListener("toggle", () => details.append(children(branch, { open: isFile })), { once: true });
  return details;
}

/** @param {Branch} parent @param {{isFile?: boolean, open?: boolean}} options `open` concerns the first child. */
function children(parent, { isFile, open }) {
  const entries = [...parent.branches, ...parent.leaves].sort(([a], [b]) => naturally(a, b));
  return paged(CHILDREN_SHOWN).show(entries, (shown) =>
    shown.map(([name, child]) =>
      child instanceof Branch
        ? branchRow(name, child, { isFile, open: open && child === entries[0][1] })
        : leafRow(name, child),
    ),
  );
}

/** @param {Checkpoint} checkpoint @param {AbortSignal} signal */
export async function tensorTree(checkpoint, signal) {
  const root = new Branch();
  const element = h("div", { class: "tree" });
  /** @type {string | null} */
  let cursor = null;

  async function loadMore() {
    let pages = 0;
    do {
      /** @type {Page<Tensor>} */
      const page = await get(`${checkpointApi(checkpoint)}/tensors`, { limit: 1000, cursor }, signal);
      for (const tensor of page.items) root.add([tensor.file, ...tensor.name.split(".")], tensor);
      cursor = page.next;
    } while (cursor && ++pages < PAGES_AT_ONCE);
    const soFar = `Counts cover the first ${integer(root.tensors)} tensors`;
    const more = cursor && h("div", { class: "pager" }, h("span", {}, soFar), button("Load more", loadMore));
    fill(element, children(root, { isFile: true, open: true }), more);
  }

  await loadMore();
  if (root.tensors) return element;
  return empty("No tensors", h("p", {}, "They are listed for torch, safetensors, DCP and GGUF files."));
}

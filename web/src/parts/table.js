// Tables, and paging through them.
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { integer } from "../lib/format.js";
import { here, parameter, remember } from "../lib/router.js";

/**
 * @template T
 * @typedef {{title: Child, cell: (row: T) => Child, class?: string, sort?: "ascending" | "descending"}} Column
 */

/** @template T @param {(Column<T> | false)[]} wanted @param {T[]} rows @param {(row: T) => string | false} [rowClass] */
export function table(wanted, rows, rowClass) {
  const columns = wanted.filter((column) => column !== false);
  const head = columns.map((column) =>
    h("th", { scope: "col", class: column.class, "aria-sort": column.sort }, column.title),
  );
  const cells = (/** @type {T} */ row) => columns.map((column) => h("td", { class: column.class }, column.cell(row)));
  const body = rows.map((row) => h("tr", { class: rowClass?.(row) }, cells(row)));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * Shows a long array a page at a time, and stays on that page when given a newer array.
 * @param {number} size
 */
export function paged(size) {
  const element = h("div");
  let first = 0;

  /** @template T @param {T[]} rows @param {(rows: T[]) => Child} render */
  function show(rows, render) {
    if (first >= rows.length) first = Math.max(0, Math.ceil(rows.length / size) - 1) * size;
    const last = Math.min(first + size, rows.length);
    /** @param {string} label @param {number} start */
    const turn = (label, start) => {
      const onclick = () => {
        first = start;
        show(rows, render);
      };
      return h("button", { type: "button", disabled: start < 0 || start >= rows.length, onclick }, label);
    };
    const place = h("span", {}, `${integer(first + 1)}–${integer(last)} of ${integer(rows.length)}`);
    const pager = h("div", { class: "pager" }, place, turn("Previous", first - size), turn("Next", last));
    fill(element, render(rows.slice(first, last)), rows.length > size && pager);
    return element;
  }

  return { element, show };
}

/**
 * The page of a list that `cursor` in the URL names. If nothing is left there, it is the first page.
 * @param {string} path @param {Query} query @param {AbortSignal} signal @returns {Promise<any>}
 */
export async function getPage(path, query, signal) {
  const cursor = parameter("cursor");
  const page = await get(path, { ...query, cursor }, signal);
  if (page.items.length || !cursor) return page;
  remember({ cursor: null });
  return get(path, query, signal);
}

/** Links through a list that the server pages, by `cursor` in the URL. @param {string | null} next */
export function cursorPager(next) {
  const isFirst = !parameter("cursor");
  if (isFirst && !next) return null;
  return h(
    "div",
    { class: "pager" },
    !isFirst && h("a", { class: "button", href: here({ cursor: null }) }, "First page"),
    next && h("a", { class: "button", href: here({ cursor: next }) }, "Next page"),
  );
}

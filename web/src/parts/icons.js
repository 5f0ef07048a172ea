// Line icons on a 16-unit grid.
import { svg } from "../lib/dom.js";

const PATHS = {
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1",
  download: "M8 2.5v8M4.5 7.5L8 11l3.5-3.5M3 13.5h10",
  edit: "M3 13l.7-3 7-7L13 5.3l-7 7zM9.3 4.4l2.3 2.3",
  expand: "M9.5 2.5h4v4M6.5 13.5h-4v-4M13.5 2.5l-4 4M2.5 13.5l4-4",
  plus: "M8 3v10M3 8h10",
  promote: "M8 13.5v-8M4.5 8.5L8 5l3.5 3.5M3 2.5h10",
  restore: "M3 3v3.5h3.5M3.3 6.5A5 5 0 1 1 3.4 10",
  tag: "M2.5 2.5h5l6 6-5 5-6-6zM5.5 5.5h.01",
  theme: "M8 2.5a5.5 5.5 0 1 0 5.5 6A4.3 4.3 0 0 1 8 2.5z",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

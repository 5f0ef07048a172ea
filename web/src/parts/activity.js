// Who did what, in a run or a project.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { integer } from "../lib/format.js";
import { runUrl } from "../lib/urls.js";
import { age, card, muted } from "./layout.js";
import { empty } from "./states.js";
import { cursorPager, table } from "./table.js";

/** @param {string} path The run's or project's address in the API. @param {Visit} visit */
export async function activity(path, { query, signal }) {
  /** @type {Page<RunEvent>} */
  const page = await get(`${path}/events`, { limit: 50, cursor: query.get("cursor") }, signal);
  if (!page.items.length) return card("Activity", null, empty("Nothing has happened yet"));
  const events = table(
    [
      { title: "When", cell: (event) => age(event.at) },
      { title: "Who", cell: (event) => event.actor },
      { title: "Did", cell: (event) => event.action.replaceAll("_", " ") },
      { title: "Run", cell: ({ project, run }) => run && h("a", { href: runUrl({ project, run }) }, run) },
      { title: "Step", class: "number", cell: (event) => integer(event.step) },
      { title: "Detail", class: "wrap", cell: (event) => muted(event.detail) },
    ],
    page.items,
  );
  return card("Activity", null, events, cursorPager(page.next));
}

// Who did what, in a run or a project.
import { h } from "../lib/dom.js";
import { integer } from "../lib/format.js";
import { livePart } from "../lib/live.js";
import { runUrl } from "../lib/urls.js";
import { age, card, muted } from "./layout.js";
import { empty } from "./states.js";
import { cursorPager, getPage, table } from "./table.js";

/** @param {Page<RunEvent>} page */
function render(page) {
  if (!page.items.length) return card("Events", null, empty("Nothing has happened yet"));
  const events = table(
    [
      { title: "When", cell: (event) => age(event.at) },
      { title: "Who", cell: (event) => event.actor },
      { title: "Did", cell: (event) => event.action.replaceAll("_", " ") },
      {
        title: "Run",
        class: "wrap",
        cell: ({ project, run }) => run && h("a", { href: runUrl({ project, run }) }, run),
      },
      { title: "Step", class: "number", cell: (event) => integer(event.step) },
      { title: "Detail", class: "wrap", cell: (event) => muted(event.message.replace(/^\S+: /, "")) },
    ],
    page.items,
  );
  return card("Events", null, events, cursorPager(page.next));
}

/** @param {string} path The run's or project's address in the API. @param {AbortSignal} signal */
export const eventList = (path, signal) =>
  livePart(
    signal,
    () => getPage(`${path}/events`, { limit: 50 }, signal),
    render,
    (page) => page.items[0]?.seq,
  );

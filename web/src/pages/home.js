// What needs attention, the projects, and the runs of all of them.
import { getAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, counted } from "../lib/format.js";
import { livePart } from "../lib/live.js";
import { projectUrl } from "../lib/urls.js";
import { attention } from "../parts/attention.js";
import { muted, pageHead } from "../parts/layout.js";
import { runList } from "../parts/run-list.js";
import { paged } from "../parts/table.js";

const PROJECTS_SHOWN = 8;

/** @param {Project} project */
function projectTile(project) {
  const figures = [counted(project.runs, "run"), counted(project.checkpoints, "checkpoint"), bytes(project.size)];
  const attributes = { class: "tile", href: projectUrl(project.project) };
  return h("a", attributes, h("b", {}, project.project), muted(figures.join(" · ")));
}

/** @param {AbortSignal} signal */
function projects(signal) {
  const pages = paged(PROJECTS_SHOWN);
  const tiles = (/** @type {Project[]} */ shown) =>
    h("nav", { class: "tiles", "aria-label": "Projects" }, shown.map(projectTile));
  return livePart(
    signal,
    async () => /** @type {Page<Project>} */ (await getAll("/v1/projects", {}, signal)).items,
    (items) => items.length > 0 && pages.show(items, tiles),
    (items) => Math.min(items.length, PROJECTS_SHOWN + 1),
  );
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function homePage({ signal }) {
  const parts = await Promise.all([attention(null, signal), projects(signal), runList(null, signal)]);
  return { title: "Runs", body: [pageHead({ title: "Projects and runs" }), parts] };
}

// The projects, and the runs of all of them.
import { getAll } from "../lib/api.js";
import { h, whenChanged } from "../lib/dom.js";
import { bytes, counted } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { projectUrl } from "../lib/urls.js";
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

/** @param {Visit} visit @returns {Promise<View>} */
export async function homePage({ signal }) {
  const projects = h("nav", { "aria-label": "Projects" });
  const show = whenChanged(projects);
  const pages = paged(PROJECTS_SHOWN);

  async function refresh() {
    /** @type {Page<Project>} */
    const { items } = await getAll("/v1/projects", {}, signal);
    const tiles = (/** @type {Project[]} */ shown) => h("div", { class: "tiles" }, shown.map(projectTile));
    show(items, () => items.length > 0 && pages.show(items, tiles));
  }

  const [runs] = await Promise.all([runList(null, signal), refresh()]);
  poll(signal, refresh);
  return { title: "Runs", body: [pageHead({ title: "Projects and runs" }), projects, runs] };
}

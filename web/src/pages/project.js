// One project: its runs, its best checkpoints, and what happened in it.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { livePart } from "../lib/live.js";
import { can } from "../lib/session.js";
import { projectApi, storageUrl } from "../lib/urls.js";
import { attention } from "../parts/attention.js";
import { button, tabs } from "../parts/controls.js";
import { eventList } from "../parts/events.js";
import { muted, pageHead } from "../parts/layout.js";
import { leaderboard } from "../parts/leaderboard.js";
import { runList } from "../parts/run-list.js";
import { editProtectedTags } from "../parts/tags.js";

/** @param {Project} project @param {Refresh} refresh */
function head({ project, runs, checkpoints, size, quota_bytes, protected_tags, notes }, refresh) {
  const figures = [
    format.counted(runs, "run"),
    format.counted(checkpoints, "checkpoint"),
    format.bytes(size) + (quota_bytes ? `, with a quota of ${format.bytes(quota_bytes)}` : ""),
    protected_tags.length && `protects ${protected_tags.join(", ")}`,
  ];
  const actions = [
    muted(figures.filter(Boolean).join(" · ")),
    h("a", { class: "button", href: storageUrl({ project }), "aria-label": `Storage of ${project}` }, "Storage"),
    can("admin", project) && button("Protect tags", () => editProtectedTags(project, refresh), { icon: "tag" }),
  ];
  return [
    pageHead({ title: project, trail: [["Runs", "/ui/"]], actions }),
    notes && h("p", { class: "notes muted" }, notes),
  ];
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function projectPage({ params: [name], query, signal }) {
  const { chosen, bar } = tabs(query, { runs: "Runs", leaderboard: "Leaderboard", activity: "Events" });
  const sections = {
    runs: () => Promise.all([attention(name, signal), runList(name, signal)]),
    leaderboard: () => leaderboard(name, signal),
    activity: () => eventList(projectApi(name), signal),
  };
  const top = await livePart(signal, () => get(projectApi(name), {}, signal), head);
  return { title: name, body: [top, bar, await sections[chosen]()] };
}

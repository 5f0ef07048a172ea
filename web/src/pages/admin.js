// The registry as a whole: what uses the store, its upkeep, and its tokens.
import { get, send } from "../lib/api.js";
import { h, whenChanged } from "../lib/dom.js";
import { bytes, counted, integer, NONE, percent } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { can, ownsRegistry } from "../lib/session.js";
import { projectUrl, runUrl } from "../lib/urls.js";
import { button } from "../parts/controls.js";
import { age, badge, card, facts, meter, muted, padded, pageHead, stats } from "../parts/layout.js";
import { peopleCard } from "../parts/people.js";
import { empty, notice, toast } from "../parts/states.js";
import { paged, table } from "../parts/table.js";
import { tokensCard } from "../parts/tokens.js";

/** The status sums over every file, so it is not asked for at each poll. */
const IDLE_REFRESH_MS = 30_000;

/** @param {AdminStatus} status */
function figures({ storage, trash, disk }) {
  const share = `${percent(storage.saved_bytes, storage.logical_bytes)} of ${bytes(storage.logical_bytes)}`;
  const trashed = `${counted(trash.checkpoints, "checkpoint")}, ${counted(trash.runs, "run")}`;
  return stats([
    ["Stored", bytes(storage.stored_bytes), counted(storage.blobs, "distinct file")],
    ["Saved by dedupe", bytes(storage.saved_bytes), storage.logical_bytes > 0 && share],
    ["Trash", bytes(trash.logical_bytes), h("a", { href: "/ui/?state=trashed" }, trashed)],
    ["Free on disk", disk ? bytes(disk.free_bytes) : NONE, disk && `of ${bytes(disk.total_bytes)}`],
  ]);
}

/** @param {ProjectUsage[]} projects */
function usageCard(projects) {
  const largest = Math.max(...projects.map((project) => project.stored_bytes));
  /** @param {ProjectUsage[]} shown */
  const render = (shown) =>
    table(
      [
        { title: "Project", cell: ({ name }) => h("a", { class: "name", href: projectUrl(name) }, name) },
        { title: "", cell: (row) => meter(row.stored_bytes, largest, `Stored for ${row.name}`) },
        { title: "Stored", class: "number", cell: (row) => h("b", {}, bytes(row.stored_bytes)) },
        { title: "Before dedupe", class: "number", cell: (row) => bytes(row.logical_bytes) },
        { title: "Trash", class: "number", cell: (row) => bytes(row.trash_bytes) },
        { title: "Checkpoints", class: "number", cell: (row) => integer(row.checkpoints) },
        { title: "Quota", class: "number", cell: (row) => (row.quota_bytes === null ? NONE : bytes(row.quota_bytes)) },
      ],
      shown,
    );
  return card("Storage by project", null, projects.length ? paged(20).show(projects, render) : empty("No projects"));
}

/** @param {AdminStatus["damaged"]} damaged */
function damageCard({ count, items }) {
  const files = items.flatMap((item) => item.files.map((file) => ({ ...file, damage: item.damage })));
  /** @param {typeof files} shown */
  const render = (shown) =>
    table(
      [
        { title: "Run", cell: (file) => h("a", { href: runUrl(file) }, `${file.project}/${file.run}`) },
        { title: "Step", class: "number", cell: (file) => integer(file.step) },
        { title: "File", class: "wrap", cell: (file) => file.path },
        { title: "Damage", class: "wrap", cell: (file) => muted(file.damage) },
      ],
      shown,
    );
  const advice = padded(muted("Uploading the same bytes again heals a file."));
  return card("Damaged files", badge(integer(count), "bad"), advice, paged(20).show(files, render));
}

/** @param {AdminStatus["gc"]} gc */
function gcOffNotice({ off_reason }) {
  const advice = ["Run ", h("code", {}, "ckptd adopt"), " once no other copy of the database uses this store."];
  return notice("warn", h("span", {}, `Garbage collection is off, so the store only grows: ${off_reason}. `, advice));
}

/** @param {AdminStatus} status @param {(job: "gc" | "scrub") => Promise<void>} start */
function upkeep({ gc, scrub }, start) {
  const collection = facts([
    ["State", gc.enabled ? badge("on", "good") : [badge("off", "warn"), " ", gc.off_reason]],
    ["Last finished", gc.last ? age(gc.last.finished_at) : "never"],
    ["Freed", gc.last ? `${bytes(gc.last.freed_bytes)} in ${counted(gc.last.blobs, "file")}` : NONE],
    ["Errors", gc.last?.errors.join("; ") || NONE],
  ]);
  const checking = facts([
    ["State", scrub.running ? badge("running", "info") : badge("idle")],
    ["Last finished", scrub.last ? age(scrub.last.finished_at) : "never"],
    ["Checked", scrub.last ? `${bytes(scrub.last.bytes)} in ${counted(scrub.last.blobs, "file")}` : NONE],
    ["Found", scrub.last ? `${scrub.last.damaged} damaged, ${scrub.last.unreadable} unreadable` : NONE],
  ]);
  return h(
    "div",
    { class: "columns" },
    card("Garbage collection", gc.enabled && button("Collect now", () => start("gc")), collection),
    card("Scrub", !scrub.running && button("Scrub now", () => start("scrub")), checking),
  );
}

/** @param {AbortSignal} signal */
async function registryState(signal) {
  const element = h("div", { class: "sections" });
  const show = whenChanged(element);
  let dueAt = 0;
  let watchUntil = 0;

  /** @param {"gc" | "scrub"} job */
  async function start(job) {
    await send("POST", `/v1/admin/${job}`);
    toast(job === "gc" ? "Garbage collection has started" : "The scrub has started");
    watchUntil = Date.now() + IDLE_REFRESH_MS;
    await refresh();
  }

  async function refresh() {
    if (Date.now() < dueAt && Date.now() > watchUntil) return;
    /** @type {AdminStatus} */
    const status = await get("/v1/admin/status", {}, signal);
    dueAt = Date.now() + IDLE_REFRESH_MS;
    show({ ...status, disk: status.disk && bytes(status.disk.free_bytes) }, () => [
      pageHead({ title: "Admin", actions: muted(`ckptd ${status.version} · ${status.store.address}`) }),
      !status.store.readable && notice("bad", `The store cannot be read: ${status.store.error}`),
      !status.gc.enabled && gcOffNotice(status.gc),
      figures(status),
      status.damaged.count > 0 && damageCard(status.damaged),
      usageCard(status.projects),
      upkeep(status, start),
    ]);
  }

  await refresh();
  poll(signal, refresh);
  return element;
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function adminPage({ signal }) {
  if (!can("admin")) return { title: "Admin", body: empty("This page needs a token with the role admin") };
  const state = ownsRegistry() ? registryState(signal) : pageHead({ title: "Admin" });
  return { title: "Admin", body: await Promise.all([state, ownsRegistry() && peopleCard(signal), tokensCard(signal)]) };
}

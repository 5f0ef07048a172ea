// The registry as a whole: its store, damage and upkeep, its people and its tokens.
import { get, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, counted, integer, NONE, percent } from "../lib/format.js";
import { livePart } from "../lib/live.js";
import { can, ownsRegistry } from "../lib/session.js";
import { fullName, refUrl, runUrl, storageUrl } from "../lib/urls.js";
import { button } from "../parts/controls.js";
import { age, badge, card, facts, muted, padded, pageHead, stats } from "../parts/layout.js";
import { peopleCard } from "../parts/people.js";
import { empty, notice, toast } from "../parts/states.js";
import { cursorPager, getPage, table } from "../parts/table.js";
import { tokensCard } from "../parts/tokens.js";

/** The status sums over every file, so it is not asked for at each poll. */
const IDLE_REFRESH_MS = 30_000;

/** @typedef {Page<DamagedFile> & {count: number}} Damage */

/** @param {AdminStatus} status */
function figures({ storage, trash, disk }) {
  const share = `${percent(storage.saved_bytes, storage.logical_bytes)} of ${bytes(storage.logical_bytes)}`;
  return stats([
    ["In the store", bytes(storage.stored_bytes), h("a", { href: storageUrl({}) }, "Where the bytes go")],
    ["Distinct files", integer(storage.blobs)],
    ["Saved by dedupe", bytes(storage.saved_bytes), storage.logical_bytes > 0 && share],
    [
      "In the trash",
      h("a", { href: storageUrl({ tab: "trash" }) }, counted(trash.checkpoints, "checkpoint")),
      counted(trash.runs, "run"),
    ],
    ["Free on disk", disk ? bytes(disk.free_bytes) : NONE, disk && `of ${bytes(disk.total_bytes)}`],
  ]);
}

/** @param {Damage} damage */
function damageCard({ count, items, next }) {
  const files = table(
    [
      { title: "Run", class: "wrap", cell: (file) => h("a", { href: runUrl(file) }, fullName(file)) },
      {
        title: "Step",
        class: "number",
        cell: (file) => (file.id ? h("a", { href: refUrl(file, file.id) }, integer(file.step)) : integer(file.step)),
      },
      { title: "File", class: "wrap", cell: (file) => file.path },
      { title: "Damage", class: "wrap", cell: (file) => muted(file.damage) },
    ],
    items,
  );
  const advice = padded(muted("Uploading the same bytes again heals a file, in every checkpoint that has it."));
  return card("Damaged files", badge(integer(count), "bad"), advice, files, cursorPager(next));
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
function registryState(signal) {
  /** @type {[AdminStatus, Damage]} */
  let state;
  let dueAt = 0;
  let watchUntil = 0;

  async function load() {
    if (Date.now() < dueAt && Date.now() > watchUntil) return state;
    state = await Promise.all([
      get("/v1/admin/status", {}, signal),
      getPage("/v1/admin/damage", { limit: 50 }, signal),
    ]);
    dueAt = Date.now() + IDLE_REFRESH_MS;
    return state;
  }

  /** @param {[AdminStatus, Damage]} state @param {Refresh} refresh */
  function render([status, damage], refresh) {
    /** @param {"gc" | "scrub"} job */
    async function start(job) {
      await send("POST", `/v1/admin/${job}`);
      toast(job === "gc" ? "Garbage collection has started" : "The scrub has started");
      watchUntil = Date.now() + IDLE_REFRESH_MS;
      await refresh();
    }
    return [
      pageHead({ title: "Admin", actions: muted(`ckptd ${status.version} · ${status.store.address}`) }),
      !status.store.readable && notice("bad", `The store cannot be read: ${status.store.error}`),
      !status.gc.enabled && gcOffNotice(status.gc),
      figures(status),
      damage.count > 0 && damageCard(damage),
      upkeep(status, start),
    ];
  }

  return livePart(signal, load, render, ([, damage]) => damage.count);
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function adminPage({ signal }) {
  if (!can("admin")) return { title: "Admin", body: empty("This page needs a token with the role admin") };
  const state = ownsRegistry() ? registryState(signal) : pageHead({ title: "Admin" });
  return { title: "Admin", body: await Promise.all([state, ownsRegistry() && peopleCard(signal), tokensCard(signal)]) };
}

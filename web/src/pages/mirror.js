// The Hub mirror: what it holds, what it is fetching, and what is pinned.
import { get, getAll, send } from "../lib/api.js";
import { mirrorCommand } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import { bytes, counted, integer, percent, splitList } from "../lib/format.js";
import { livePart } from "../lib/live.js";
import { reload } from "../lib/router.js";
import { can, ownsRegistry } from "../lib/session.js";
import { withQuery } from "../lib/urls.js";
import { button, field, snippet } from "../parts/controls.js";
import { openDialog, openPreview } from "../parts/dialog.js";
import { age, badge, card, meter, muted, pageHead, stats } from "../parts/layout.js";
import { empty, notice, remark } from "../parts/states.js";
import { cursorPager, getPage, paged, table } from "../parts/table.js";

/** The overview has at most this many pins. */
const PINS_IN_OVERVIEW = 1000;
const PIN_TONES = { fetching: "info", ready: "good", failed: "bad" };

const hitRate = (/** @type {MirrorCounters} */ { hits, misses }) => percent(hits, hits + misses);

/** @param {number} done @param {number} size @param {string} label */
const progress = (done, size, label) => [meter(done, size, label), muted(`${bytes(done)} of ${bytes(size)}`)];

function pin(repo = "") {
  openDialog({
    title: "Pin a repo",
    body: [
      h("p", {}, "Fetches the revision's files now, and keeps them from eviction."),
      field("Repo", h("input", { name: "repo", required: true, value: repo, placeholder: "owner/name" })),
      field("Revision", h("input", { name: "revision", required: true, value: "main" })),
      field("Only these files", h("input", { name: "include", placeholder: "*.json, *.safetensors" })),
    ],
    confirm: "Pin",
    submit: async (value) => {
      const globs = splitList(value("include"));
      const include = globs.length ? globs : undefined;
      await send("POST", "/v1/mirror/pins", {
        repo: value("repo").trim(),
        revision: value("revision").trim(),
        include,
      });
      await reload();
    },
  });
}

/** @param {AbortSignal} [signal] @returns {Promise<MirrorPin[]>} */
const allPins = async (signal) => (await getAll("/v1/mirror/pins", {}, signal)).items;

/** @param {MirrorPin} item */
const describePin = ({ revision, holders }) => `${revision}${holders.length ? `, held by ${holders.join(", ")}` : ""}`;

/** @param {MirrorRepo} repo */
function evict({ repo, size }) {
  const url = `/v1/mirror/repos/${repo.split("/").map(encodeURIComponent).join("/")}`;
  return openPreview({
    title: `Evict ${repo}?`,
    body: h("p", {}, `Its ${bytes(size)} must be fetched again when next asked for.`),
    confirm: "Evict",
    danger: true,
    look: async () => (await allPins()).filter((item) => item.repo === repo).map(describePin),
    show: (pins) => pins.length > 0 && remark("warn", `Its pins go too: ${pins.join("; ")}.`),
    submit: (pins) => send("DELETE", withQuery(url, { force: pins.length ? 1 : null })).then(reload),
  });
}

/** @param {MirrorPin} item */
const unpin = ({ id, repo }) =>
  openPreview({
    title: `Unpin ${repo}?`,
    body: h("p", {}, "Its files can then be evicted, and a host that needs them while the Hub is away would fail."),
    confirm: "Unpin",
    danger: true,
    look: async () => describePin(await get(`/v1/mirror/pins/${id}`)),
    show: (text) => h("p", {}, `The pin is on ${text}. It stays for holders with whom you share no project.`),
    submit: () => send("DELETE", `/v1/mirror/pins/${id}`).then(reload),
  });

/** @param {MirrorFill[]} fills */
const fillTable = (fills) =>
  table(
    [
      { title: "Repo", cell: (fill) => h("b", {}, fill.repo) },
      { title: "File", class: "wrap", cell: (fill) => fill.path },
      { title: "Progress", cell: (fill) => progress(fill.received, fill.size, fill.path) },
      { title: "Clients", class: "number", cell: (fill) => integer(fill.clients) },
    ],
    fills,
  );

/** @param {MirrorPin[]} pins */
const pinTable = (pins) =>
  table(
    [
      { title: "Repo", class: "wrap", cell: (item) => h("b", {}, item.repo) },
      { title: "Revision", cell: (item) => [item.revision, " ", muted(h("code", {}, item.commit.slice(0, 7)))] },
      { title: "Files", class: "wrap", cell: (item) => muted(item.include.join(", ") || "all") },
      { title: "Held by", class: "wrap", cell: (item) => muted(item.holders.join(", ")) },
      { title: "State", class: "wrap", cell: (item) => [badge(item.state, PIN_TONES[item.state]), " ", item.error] },
      { title: "Fetched", cell: (item) => progress(item.cached_size + item.received_size, item.size, item.repo) },
      can("write") && { title: "", class: "actions", cell: (item) => button("Unpin", () => unpin(item)) },
    ],
    pins,
  );

/** @param {Mirror} mirror */
function repoTable(mirror) {
  /** @param {MirrorRepo} repo */
  const marks = (repo) => [repo.pinned && badge("pinned", "info"), repo.access === "gated" && badge("gated", "warn")];
  /** @param {MirrorRepo} repo */
  const actions = (repo) => [
    can("write") && mirror.upstream !== null && button("Pin", () => pin(repo.repo)),
    ownsRegistry() && button("Evict", () => evict(repo), { tone: "danger" }),
  ];
  return table(
    [
      {
        title: "Repo",
        class: "wrap",
        cell: (repo) => h("span", { class: "badges" }, h("b", {}, repo.repo), marks(repo)),
      },
      { title: "Files", class: "number", cell: (repo) => integer(repo.files) },
      { title: "Size", class: "number", cell: (repo) => bytes(repo.size) },
      { title: "Hit rate", class: "number", cell: hitRate },
      { title: "Served", class: "number", cell: (repo) => bytes(repo.bytes_served) },
      { title: "Last used", class: "number", cell: (repo) => muted(age(repo.last_used_at)) },
      { title: "", class: "actions", cell: actions },
    ],
    mirror.items,
  );
}

/** @param {Mirror} mirror @param {ReturnType<typeof paged>} pinPages */
function render(mirror, pinPages) {
  const isOn = mirror.upstream !== null;
  const limit = mirror.size_limit ? ` · limit ${bytes(mirror.size_limit)}` : "";
  const help = h("p", {}, "Point Hugging Face tools at this server, and what they download is kept here.");
  const nothing = empty("Nothing is cached", isOn && [help, snippet("the setting", mirrorCommand())]);
  return [
    pageHead({
      title: "Hub mirror",
      badges: isOn && muted(`of ${mirror.upstream}`),
      actions: isOn && can("write") && button("Pin a repo", () => pin(), { icon: "plus", tone: "primary" }),
    }),
    !isOn && notice("info", "The mirror is off: this server was started with --hub-upstream off."),
    stats([
      ["Cached", bytes(mirror.size), counted(mirror.files, "file") + limit],
      ["Hit rate", hitRate(mirror), `${integer(mirror.hits)} of ${counted(mirror.hits + mirror.misses, "download")}`],
      ["Served", bytes(mirror.bytes_served), "to clients"],
      ["Fetched", bytes(mirror.bytes_fetched), "from upstream"],
    ]),
    mirror.fills.length > 0 && card("Fetching now", null, fillTable(mirror.fills)),
    card("Cached repos", null, mirror.items.length ? repoTable(mirror) : nothing, cursorPager(mirror.next)),
    mirror.pins.length > 0 && card("Pins", null, pinPages.show(mirror.pins, pinTable)),
  ];
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function mirrorPage({ signal }) {
  const pinPages = paged(50);
  /** @returns {Promise<Mirror>} */
  async function load() {
    const mirror = await getPage("/v1/mirror", {}, signal);
    return mirror.pins.length < PINS_IN_OVERVIEW ? mirror : { ...mirror, pins: await allPins(signal) };
  }
  /** @param {Mirror} mirror */
  const rowsOf = ({ items, pins, fills }) => [items.map(({ repo }) => repo), pins.map(({ id }) => id), fills.length];
  return { title: "Mirror", body: await livePart(signal, load, (mirror) => render(mirror, pinPages), rowsOf) };
}

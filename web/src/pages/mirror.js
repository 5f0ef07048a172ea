// The Hub mirror: what it holds, what it is fetching, and what is pinned.
import { get, send } from "../lib/api.js";
import { mirrorCommand } from "../lib/commands.js";
import { h, whenChanged } from "../lib/dom.js";
import { bytes, counted, integer, percent, splitList } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { reload } from "../lib/router.js";
import { can, ownsRegistry } from "../lib/session.js";
import { withQuery } from "../lib/urls.js";
import { button, field, snippet } from "../parts/controls.js";
import { openDialog } from "../parts/dialog.js";
import { age, badge, card, meter, muted, pageHead, stats } from "../parts/layout.js";
import { empty, notice } from "../parts/states.js";
import { cursorPager, table } from "../parts/table.js";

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

/** @param {MirrorRepo} repo */
function evict({ repo, size, pinned }) {
  const url = `/v1/mirror/repos/${repo.split("/").map(encodeURIComponent).join("/")}`;
  openDialog({
    title: `Evict ${repo}?`,
    body: h("p", {}, `Its ${bytes(size)} must be fetched again when next asked for.`, pinned && " Its pins go too."),
    confirm: "Evict",
    danger: true,
    submit: () => send("DELETE", withQuery(url, { force: pinned ? 1 : null })).then(reload),
  });
}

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
function pinTable(pins) {
  /** @param {MirrorPin} item */
  const unpin = ({ id }) => button("Unpin", () => send("DELETE", `/v1/mirror/pins/${id}`).then(reload));
  return table(
    [
      { title: "Repo", cell: (item) => h("b", {}, item.repo) },
      { title: "Revision", cell: (item) => [item.revision, " ", muted(h("code", {}, item.commit.slice(0, 7)))] },
      { title: "Files", class: "wrap", cell: (item) => muted(item.include.join(", ") || "all") },
      { title: "State", class: "wrap", cell: (item) => [badge(item.state, PIN_TONES[item.state]), " ", item.error] },
      { title: "Cached", cell: (item) => progress(item.cached_size, item.size, item.repo) },
      can("write") && { title: "", class: "actions", cell: unpin },
    ],
    pins,
  );
}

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
      { title: "Repo", cell: (repo) => h("span", { class: "badges" }, h("b", {}, repo.repo), marks(repo)) },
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

/** @param {Mirror} mirror */
function render(mirror) {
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
    mirror.pins.length > 0 && card("Pins", null, pinTable(mirror.pins)),
  ];
}

/** @param {Visit} visit @returns {Promise<View>} */
export async function mirrorPage({ query, signal }) {
  const body = h("div", { class: "sections" });
  const show = whenChanged(body);

  async function refresh() {
    const mirror = await get("/v1/mirror", { cursor: query.get("cursor") }, signal);
    show(mirror, () => render(mirror));
  }

  await refresh();
  poll(signal, refresh);
  return { title: "Mirror", body };
}

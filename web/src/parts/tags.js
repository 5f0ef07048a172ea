// Setting, moving and removing tags, and their history. Each change names the checkpoint that the user saw the tag on.
import { get, getAll, hasCode, nullFor, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { integer, splitList } from "../lib/format.js";
import { livePart } from "../lib/live.js";
import { here, parameter } from "../lib/router.js";
import { can } from "../lib/session.js";
import { diffUrl, locatorOf, projectApi, refApi, refUrl, runApi, tagApi } from "../lib/urls.js";
import { button, field, iconButton } from "./controls.js";
import { openPreview } from "./dialog.js";
import { age, card, muted } from "./layout.js";
import { empty, remark } from "./states.js";
import { cursorPager, getPage, paged, table } from "./table.js";

/** "step 1,000", or "version 3" in a run of releases. @param {number} step @param {boolean} versioned */
export const stepName = (step, versioned = false) => `${versioned ? "version" : "step"} ${integer(step)}`;

/** @param {RunName} run @returns {Promise<Tag[]>} */
export const tagsOf = async (run) =>
  (await getAll(`${runApi(run)}/tags`).catch(nullFor("no_run", "no_project")))?.items ?? [];

/** Says which of the tags that are about to be set would leave another checkpoint. @param {Tag[]} tags */
export const tagMoves = (tags, versioned = false) =>
  tags.map(({ tag, step }) => remark("warn", `The tag ${tag} is on ${stepName(step, versioned)}, and would move.`));

/**
 * Puts the tag on `ref`, if it is still on the id `seenOn`, or still nowhere.
 * @param {RunName} run @param {string} tag @param {string | null} ref @param {string | null | undefined} seenOn
 */
const moveTag = (run, tag, ref, seenOn) =>
  send("PUT", tagApi(run, tag), { ref }, { headers: seenOn ? { "If-Match": seenOn } : { "If-None-Match": "*" } });

/** @param {Checkpoint} checkpoint @param {Refresh} done */
export function editTags(checkpoint, done) {
  const input = h("input", { name: "tag", required: true, autofocus: true, placeholder: "prod" });

  /** @param {string} tag */
  async function remove(tag) {
    const headers = { "If-Match": checkpoint.id ?? "" };
    try {
      await send("DELETE", tagApi(checkpoint, tag), undefined, { headers });
    } catch (error) {
      if (!hasCode(error, "precondition_failed")) throw error;
      const moved = remark("warn", `The tag ${tag} has moved to another checkpoint, and stays there.`);
      input.closest("label")?.before(moved);
    }
    input.dispatchEvent(new Event("input", { bubbles: true }));
    await done();
  }

  /** @param {Tag} tag */
  const chip = ({ tag }) =>
    h(
      "span",
      { class: "chip" },
      tag,
      iconButton("close", `Remove the tag ${tag}`, () => remove(tag)),
    );

  return openPreview({
    title: `Tag step ${integer(checkpoint.step)}`,
    body: field("New tag", input, "A tag keeps its checkpoint from retention."),
    confirm: "Add tag",
    look: async (value) => {
      const tags = await tagsOf(checkpoint);
      const moving = tags.filter(({ tag, id }) => tag === value("tag").trim() && id !== checkpoint.id);
      return { present: tags.filter(({ id }) => id === checkpoint.id), moving };
    },
    gist: ({ moving }) => moving,
    show: ({ present, moving }) => [
      present.length > 0 && h("div", { class: "row" }, present.map(chip)),
      tagMoves(moving),
    ],
    submit: async ({ present, moving }, value) => {
      const name = value("tag").trim();
      const id = [...moving, ...present].find(({ tag }) => tag === name)?.id;
      await moveTag(checkpoint, name, checkpoint.id, id);
      await done();
    },
  });
}

/** @param {Run} run @param {string} tag @param {Refresh} done */
function goBack(run, tag, done) {
  /** @param {string} id @returns {Promise<Checkpoint>} */
  const find = (id) => get(refApi(run, id));
  const place = (/** @type {number | null} */ step) => (step === null ? "nothing" : stepName(step, run.versioned));
  return openPreview({
    title: `Move ${tag} back?`,
    confirm: "Move it back",
    look: async () => {
      /** @type {TagHistory} */
      const { on, back } = await get(`${tagApi(run, tag)}/history`, { limit: 1 });
      if (!back) throw new Error(`The tag ${tag} has been nowhere else`);
      const { step, state } = await find(back);
      return { on, back, from: on ? (await find(on)).step : null, to: step, isTrashed: state === "trashed" };
    },
    show: ({ from, to, isTrashed }) => [
      h("p", {}, `It names ${place(from)} now, and will name ${place(to)} again.`),
      isTrashed && remark("warn", "That one is in the trash, and will be restored first."),
    ],
    submit: async ({ on, back, isTrashed }) => {
      if (isTrashed) await send("POST", `${refApi(run, back)}/restore`);
      return moveTag(run, tag, back, on).then(done);
    },
  });
}

/** @param {Run} run @param {string} tag @param {TagHistory} history @param {Refresh} refresh */
function historyCard(run, tag, { items, next, back }, refresh) {
  /** @param {string | null} id @param {number | null} step */
  const link = (id, step) =>
    id ? h("a", { href: refUrl(run, id) }, stepName(step ?? 0, run.versioned)) : muted("nowhere");
  /** @param {TagMove} move */
  const difference = ({ from, to }) =>
    from &&
    to &&
    h("a", { href: diffUrl(locatorOf({ ...run, id: to }), locatorOf({ ...run, id: from })) }, "What changed");
  const moves = table(
    [
      { title: "When", cell: (move) => age(move.at) },
      { title: "Who", cell: (move) => move.actor },
      { title: "Did", cell: (move) => move.cause },
      { title: "From", cell: (move) => link(move.from, move.from_step) },
      { title: "To", cell: (move) => link(move.to, move.to_step) },
      { title: "", class: "actions", cell: difference },
    ],
    items,
  );
  const undo =
    back && can("write", run.project) && button("Move back", () => goBack(run, tag, refresh), { icon: "restore" });
  return card(`History of ${tag}`, undo, moves, cursorPager(next));
}

/** A run's tags, also those that were removed, and the history of the one that the URL names, or of the first. @param {Run} run @param {AbortSignal} signal */
export function tagsSection(run, signal) {
  const pages = paged(25);

  async function load() {
    /** @type {[Tag[], Page<RunEvent>]} */
    const [present, removals] = await Promise.all([
      tagsOf(run),
      getAll(`${runApi(run)}/events`, { action: "untagged" }, signal),
    ]);
    const former = new Set(removals.items.map((event) => event.detail ?? ""));
    for (const { tag } of present) former.delete(tag);
    const tags = [...present, ...[...former].map((tag) => ({ tag, id: "", step: 0 }))];
    const chosen = parameter("tag") || tags[0]?.tag;
    /** @type {TagHistory | undefined} */
    const history = chosen ? await getPage(`${tagApi(run, chosen)}/history`, { limit: 50 }, signal) : undefined;
    return { tags, chosen, history };
  }

  /** @param {Tag[]} tags */
  const tagTable = (tags) =>
    table(
      [
        { title: "Tag", class: "wrap", cell: ({ tag }) => h("b", {}, tag) },
        {
          title: "On",
          cell: ({ id, step }) =>
            id
              ? h("a", { href: refUrl(run, id) }, stepName(step, run.versioned))
              : muted("nothing, since it was removed"),
        },
        {
          title: "",
          class: "actions",
          cell: ({ tag }) =>
            h("a", { href: here({ tag, cursor: null }), "aria-label": `History of ${tag}` }, "History"),
        },
      ],
      tags,
    );

  return livePart(
    signal,
    load,
    ({ tags, chosen, history }, refresh) => [
      card(
        "Tags",
        null,
        tags.length ? pages.show(tags, tagTable) : empty("No tags", h("p", {}, "Tag a checkpoint in the overview.")),
      ),
      history && historyCard(run, chosen, history, refresh),
    ],
    ({ tags, history }) => [tags.map(({ tag }) => tag), history?.items[0]],
  );
}

/** @param {string} project @param {Refresh} done */
export async function editProtectedTags(project, done) {
  const look = async () => /** @type {Project} */ (await get(projectApi(project))).protected_tags;
  const first = await look();
  const input = h("input", { name: "tags", value: first.join(", "), placeholder: "prod, v*" });
  return openPreview({
    title: `Protected tags of ${project}`,
    body: field("Tags or globs", input, "Only an admin can set, move or remove them, or delete what they are on."),
    confirm: "Save",
    first,
    look,
    show: (tags) =>
      `${tags}` !== `${first}` && remark("warn", `Somebody has changed them to: ${tags.join(", ") || "none"}.`),
    submit: (tags, value) =>
      send("PATCH", projectApi(project), {
        protected_tags: splitList(value("tags")),
        if: { protected_tags: tags },
      }).then(done),
  });
}

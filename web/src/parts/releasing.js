// Making a copy of a checkpoint in another run: as a numbered release, or by promoting it to a step.
import { get, nullFor, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { integer, splitList } from "../lib/format.js";
import { navigate } from "../lib/router.js";
import { can } from "../lib/session.js";
import { checkpointUrl, fullName, locatorOf, parseLocator, refApi, runApi, withQuery } from "../lib/urls.js";
import { field } from "./controls.js";
import { openPreview } from "./dialog.js";
import { remark } from "./states.js";
import { tagMoves, tagsOf } from "./tags.js";

const tagsField = () => field("Tags", h("input", { name: "tags", placeholder: "v1, prod" }));

/** Null if there is none yet. It is looked up in a list, where that is no error. @param {RunName} name @returns {Promise<Run | null>} */
async function findRun({ project, run }) {
  if (!run) return null;
  /** @type {Page<Run> | null} */
  const page = await get("/v1/runs", { project, q: run, sort: "name", limit: 1000 }).catch(nullFor("no_project"));
  return page?.items.find((item) => item.run === run) ?? null;
}

/** Those of the typed tags that the run has already. @param {Run | null} run @param {string} typed */
const tagsInUse = async (run, typed) =>
  run ? (await tagsOf(run)).filter(({ tag }) => splitList(typed).includes(tag)) : [];

/** @param {Checkpoint} checkpoint */
export function promote(checkpoint) {
  const target = (/** @type {string} */ name) => ({ project: checkpoint.project, run: name.trim() });
  return openPreview({
    title: `Promote step ${integer(checkpoint.step)}`,
    body: [
      h("p", {}, `Copies it to another run of ${checkpoint.project}, with its metrics. No bytes are moved.`),
      field("To run", h("input", { name: "run", required: true, value: "release" }), "Created if need be."),
      field("As step", h("input", { name: "step", required: true, pattern: "[0-9]+", value: checkpoint.step })),
      tagsField(),
    ],
    confirm: "Promote",
    look: async (value) => tagsInUse(await findRun(target(value("run"))), value("tags")),
    show: tagMoves,
    submit: async (_, value) => {
      const copy = { from: checkpoint.id, tags: splitList(value("tags")) };
      const saved = await send("PUT", refApi(target(value("run")), value("step")), copy).catch(nullFor("conflict"));
      if (!saved) throw new Error("That run has another checkpoint at this step. Choose another step or run.");
      await navigate(checkpointUrl(saved));
    },
  });
}

/** @param {Checkpoint} checkpoint */
export function release(checkpoint) {
  const value = can("write", checkpoint.project) ? `${checkpoint.project}/releases` : "";
  const to = h("input", { name: "to", required: true, pattern: "[^\\/@]+/[^\\/@]+", placeholder: "zoo/chat", value });
  return openPreview({
    title: `Release step ${integer(checkpoint.step)}`,
    body: [
      h("p", {}, "Makes it the next version of a model that hosts can load. The version outlives this run."),
      field("To", to, "PROJECT/RUN, which is created if need be."),
      tagsField(),
      field("Note", h("textarea", { name: "note", rows: 3 })),
    ],
    confirm: "Release",
    override: ["Release anyway", "unsound_source"],
    look: async (value) => {
      const run = await findRun(parseLocator(value("to")));
      const newest = run?.versioned && run.latest ? { ...run.latest, name: fullName(run) } : null;
      return { newest, moving: await tagsInUse(run, value("tags")) };
    },
    show: ({ newest, moving }) => [
      newest && remark("info", `It follows version ${integer(newest.step)} of ${newest.name}.`),
      tagMoves(moving, true),
    ],
    submit: async ({ newest }, value) => {
      const url = withQuery(`${runApi(parseLocator(value("to")))}/releases`, { force: value("force") });
      const tags = splitList(value("tags"));
      const order = { from: locatorOf(checkpoint), after: newest?.id ?? 0, tags, note: value("note") || undefined };
      await navigate(checkpointUrl(await send("POST", url, order)));
    },
  });
}

// Every address that the UI asks for or links to.

const escape = encodeURIComponent;

/** Leaves out what is null or empty. @param {string} path @param {Query} query */
export function withQuery(path, query = {}) {
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value != null && value !== "") search.append(name, String(value));
  }
  const text = search.toString();
  return text ? `${path}?${text}` : path;
}

/** @param {RunName} run */
export const fullName = (run) => `${run.project}/${run.run}`;

/** @param {RunName} run */
const runPath = (run) => `runs/${escape(run.project)}/${escape(run.run)}`;

/** A draft has no id yet, so its step and attempt name it. @param {Checkpoint} checkpoint */
function checkpointPath(checkpoint) {
  const folder = `${runPath(checkpoint)}/checkpoints`;
  if (checkpoint.state !== "draft") return `${folder}/${checkpoint.id}`;
  return withQuery(`${folder}/${checkpoint.step}`, { state: "draft", attempt: checkpoint.attempt });
}

/** @param {string} project */
export const projectApi = (project) => `/v1/projects/${escape(project)}`;
/** @param {RunName} run */
export const runApi = (run) => `/v1/${runPath(run)}`;
/** @param {Checkpoint} checkpoint */
export const checkpointApi = (checkpoint) => `/v1/${checkpointPath(checkpoint)}`;
/** @param {Checkpoint} checkpoint @param {string} path */
export const fileApi = (checkpoint, path) =>
  `${checkpointApi(checkpoint)}/files/${path.split("/").map(escape).join("/")}`;

/** @param {RunName} run @param {string} tag */
export const tagApi = (run, tag) => `${runApi(run)}/tags/${escape(tag)}`;
/** @param {RunName} run @param {string} ref */
export const refApi = (run, ref) => `${runApi(run)}/checkpoints/${escape(ref)}`;

/** @param {RunName & {id: string | null}} checkpoint */
export const locatorOf = (checkpoint) => `${fullName(checkpoint)}@${checkpoint.id}`;

/** The parts of PROJECT/RUN or PROJECT/RUN@REF. @param {string} locator */
export function parseLocator(locator) {
  const [, project = "", run = "", ref = "latest"] = /^([^/]*)(?:\/([^@]*)(?:@(.+))?)?/.exec(locator.trim()) ?? [];
  return { project, run, ref };
}

/** @param {string} project */
export const projectUrl = (project) => `/ui/projects/${escape(project)}`;
/** @param {RunName} run */
export const runUrl = (run) => `/ui/${runPath(run)}`;
/** @param {Checkpoint} checkpoint */
export const checkpointUrl = (checkpoint) => `/ui/${checkpointPath(checkpoint)}`;
/** @param {Iterable<string>} names */
export const compareUrl = (names) => withQuery("/ui/compare", { run: [...names] });
/** @param {RunName} run @param {string} ref */
export const refUrl = (run, ref) => `${runUrl(run)}/checkpoints/${escape(ref)}`;
/** @param {string} a @param {string} b What `a` is compared against. Both are locators. */
export const diffUrl = (a, b) => withQuery("/ui/diff", { a, b });
/** @param {Query} query */
export const storageUrl = (query) => withQuery("/ui/storage", query);

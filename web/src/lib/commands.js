// The commands that the UI offers to copy. Whatever a user named is quoted.
import { caller } from "./session.js";
import { checkpointApi, fileApi, fullName } from "./urls.js";

/** One word of a POSIX shell's command. @param {string} text */
const quote = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

const url = (/** @type {string} */ path) => quote(location.origin + path);
const authorization = () => (caller.auth && !caller.anonymous ? ' -H "Authorization: Bearer $CKPT_TOKEN"' : "");
const folder = (/** @type {Checkpoint} */ checkpoint) => quote(`./${checkpoint.run}-${checkpoint.step}`);

/** @param {RunName} run */
export function uploadCommand(run = { project: "my-project", run: "my-run" }) {
  const target = url(`/v1/runs/${fullName(run)}/checkpoints/100/files/`);
  return `curl --fail-with-body${authorization()} -T model.pt ${target}`;
}

/** @param {RunName} run */
export function logCommand(run) {
  const target = url(`/v1/runs/${fullName(run)}/metrics`);
  return `curl --fail-with-body${authorization()} -d '{"step": 10, "loss": 2.1}' ${target}`;
}

/** @param {Checkpoint} checkpoint @param {string} path */
export function fileCommand(checkpoint, path) {
  return `curl -f${authorization()} -o ${quote(`./${path.split("/").at(-1)}`)} ${url(fileApi(checkpoint, path))}`;
}

/** @param {Checkpoint} checkpoint */
export function curlCommand(checkpoint) {
  if (checkpoint.files?.length === 1) return fileCommand(checkpoint, checkpoint.files[0].path);
  const tar = url(`${checkpointApi(checkpoint)}/tar`);
  return `mkdir -p ${folder(checkpoint)} && curl -f${authorization()} ${tar} | tar x -C ${folder(checkpoint)}`;
}

/** @param {Checkpoint} checkpoint */
export function pullCommand(checkpoint) {
  return `CKPT_URL=${url("")} ckpt pull ${quote(`${fullName(checkpoint)}@${checkpoint.id}`)} ${folder(checkpoint)}`;
}

/** @param {Checkpoint} checkpoint */
export function pretrainedCode(checkpoint) {
  const text = JSON.stringify;
  const token = authorization() ? ', token=os.environ["CKPT_TOKEN"]' : "";
  return [
    `import os; os.environ["HF_ENDPOINT"] = ${text(location.origin)}`,
    "from transformers import AutoModel",
    `model = AutoModel.from_pretrained(${text(fullName(checkpoint))}, revision=${text(checkpoint.id)}${token})`,
  ].join("\n");
}

export const mirrorCommand = () => `export HF_ENDPOINT=${url("")}`;

// The commands that the UI offers to copy. Whatever a user named is quoted.
import { caller } from "./session.js";
import { checkpointApi, fileApi, fullName, locatorOf } from "./urls.js";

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
  return `CKPT_URL=${url("")} ckpt pull ${quote(locatorOf(checkpoint))} ${folder(checkpoint)}`;
}

/** They have the name that transformers looks for, or are torch weights, which the server offers under it. @param {string[]} paths */
function hasLoadableWeights(paths) {
  const any = (/** @type {RegExp} */ pattern) => paths.some((path) => pattern.test(path));
  if (any(/^model\.safetensors(\.index\.json)?$/)) return true;
  return any(/\.(pt|pth|ckpt|distcp)$|model.*\.bin$/) && !any(/\.(safetensors|gguf)$|^adapter_config\.json$/);
}

/**
 * Null unless transformers can tell what model it is. The code names the server in the very call that has the token:
 * HF_ENDPOINT is read only at the first import, and so may still name the public Hub.
 * @param {Checkpoint} checkpoint
 */
export function pretrainedCode(checkpoint) {
  const { config, parameters } = checkpoint.meta.found ?? {};
  const text = JSON.stringify;
  const paths = checkpoint.files?.map((file) => file.path) ?? [];
  const mayNameModel = config && (config.model_type || text(config).includes('"…"')); // a long config is cut
  if (!paths.includes("config.json") || !parameters || !hasLoadableWeights(paths) || !mayNameModel) return null;
  return [
    "import os, huggingface_hub, transformers",
    "folder = huggingface_hub.snapshot_download(",
    `    ${text(fullName(checkpoint))}, revision=${text(checkpoint.id)},`,
    `    endpoint=${text(location.origin)}, token=${authorization() ? 'os.environ["CKPT_TOKEN"]' : "False"},`,
    '    allow_patterns=["*.json", "*.safetensors"])',
    "model = transformers.AutoModel.from_pretrained(folder)",
  ].join("\n");
}

export const mirrorCommand = () => `export HF_ENDPOINT=${url("")}`;

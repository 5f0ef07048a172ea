// Calls to the public API.
import { withQuery } from "./urls.js";

const MAX_PAGE = 1000;
const TIMEOUT_MS = 20_000;

/** @typedef {{signal?: AbortSignal, headers?: Record<string, string>, slow?: boolean}} Options `slow` has no time limit. */

export class ApiError extends Error {
  /** @param {number} status 0 if no answer came. @param {ErrorBody} error */
  constructor(status, error) {
    super(error.message);
    this.status = status;
    this.code = error.code ?? "";
    this.hint = error.hint;
    this.options = error.options ?? [];
  }
}

/** @param {unknown} error @param {string[]} codes */
export const hasCode = (error, ...codes) => error instanceof ApiError && codes.includes(error.code);

/** A handler for `catch` that gives null for these codes. @param {string[]} codes */
export const nullFor =
  (...codes) =>
  (/** @type {unknown} */ error) => {
    if (!hasCode(error, ...codes)) throw error;
    return null;
  };

/** @param {string} method @param {string} url @param {Options} options @param {string} [body] */
async function fetchText(method, url, { signal, headers, slow }, body) {
  const limits = [signal, !slow && AbortSignal.timeout(TIMEOUT_MS)].filter((limit) => limit instanceof AbortSignal);
  let response, text;
  try {
    headers = { ...headers, "X-Requested-With": "ckptd" };
    response = await fetch(url, { method, body, headers, cache: "no-store", signal: AbortSignal.any(limits) });
    text = await response.text();
  } catch (error) {
    if (signal?.aborted) throw error;
    const hint = `Check that ckptd is running.${method === "GET" ? "" : " It may have made the change all the same."}`;
    throw new ApiError(0, { message: "The server does not answer", hint });
  }
  if (response.ok) return text;
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const error = isJson ? JSON.parse(text).error : null;
  throw new ApiError(response.status, error?.message ? error : { message: `The server answered ${response.status}` });
}

/** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
function exactIntegers(_, value, context) {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "");
  return isRounded ? BigInt(context?.source ?? 0) : value;
}

/** @param {string} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function get(path, query = {}, signal, slow = false) {
  return JSON.parse(await fetchText("GET", withQuery(path, query), { signal, slow }));
}

/**
 * A reply in which some members, which hold configs, keep all the digits of a 64-bit seed.
 * @param {string} url @param {string[]} members @param {AbortSignal} [signal] @returns {Promise<any>}
 */
export async function getExact(url, members, signal) {
  const text = await fetchText("GET", url, { signal });
  const exact = JSON.parse(text, exactIntegers);
  return { ...JSON.parse(text), ...Object.fromEntries(members.map((member) => [member, exact[member]])) };
}

/** @param {string} path @param {AbortSignal} [signal] @returns {Promise<Run>} */
export const getRun = (path, signal) => getExact(path, ["config"], signal);

/**
 * A list with all its pages joined.
 * @param {string} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<any>}
 */
export async function getAll(path, query = {}, signal, slow = false) {
  const all = await get(path, { ...query, limit: MAX_PAGE }, signal, slow);
  while (all.next) {
    const page = await get(path, { ...query, limit: MAX_PAGE, cursor: all.next }, signal, slow);
    all.items.push(...page.items);
    all.next = page.next;
  }
  return all;
}

/** Asks for a download's first byte, and so fails as the download would at its start. @param {string} url */
export async function probe(url) {
  // An empty file has no first byte.
  await fetchText("GET", url, { headers: { Range: "bytes=0-0" } }).catch(nullFor("bad_range"));
}

/** @param {string} method @param {string} url @param {object} [body] @param {Options} options @returns {Promise<any>} */
export async function send(method, url, body, options = {}) {
  const text = await fetchText(method, url, options, body && JSON.stringify(body));
  return text ? JSON.parse(text) : null;
}

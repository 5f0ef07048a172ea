// Calls to the public API.
import { withQuery } from "./urls.js";

const MAX_PAGE = 1000;

export class ApiError extends Error {
  /** @param {number} status 0 if no answer came. @param {{message: string, code?: string, hint?: string}} error */
  constructor(status, error) {
    super(error.message);
    this.status = status;
    this.code = error.code;
    this.hint = error.hint;
  }
}

/** @param {string} url @param {RequestInit} options */
async function fetchText(url, options) {
  let response, text;
  try {
    response = await fetch(url, { ...options, headers: { "X-Requested-With": "ckptd" } });
    text = await response.text();
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new ApiError(0, { message: "The server does not answer", hint: "Check that ckptd is running." });
  }
  if (response.ok) return text;
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const error = isJson ? JSON.parse(text).error : null;
  throw new ApiError(response.status, error?.message ? error : { message: `The server answered ${response.status}` });
}

/** @param {string} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function get(path, query = {}, signal) {
  return JSON.parse(await fetchText(withQuery(path, query), { signal }));
}

/** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
function exactIntegers(_, value, context) {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "");
  return isRounded ? BigInt(context?.source ?? 0) : value;
}

/**
 * A run whose config keeps all the digits of a 64-bit seed.
 * @param {string} path @param {AbortSignal} signal
 */
export async function getRun(path, signal) {
  const text = await fetchText(path, { signal });
  return /** @type {Run} */ ({ ...JSON.parse(text), config: JSON.parse(text, exactIntegers).config });
}

/**
 * A list with all its pages joined.
 * @param {string} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<any>}
 */
export async function getAll(path, query = {}, signal) {
  const all = await get(path, { ...query, limit: MAX_PAGE }, signal);
  while (all.next) {
    const page = await get(path, { ...query, limit: MAX_PAGE, cursor: all.next }, signal);
    all.items.push(...page.items);
    all.next = page.next;
  }
  return all;
}

/** @param {string} method @param {string} url @param {object} [body] @returns {Promise<any>} */
export async function send(method, url, body) {
  const text = await fetchText(url, { method, body: body && JSON.stringify(body) });
  return text ? JSON.parse(text) : null;
}

// Numbers, sizes and times as people read them.

export const NONE = "–";

const grouped = new Intl.NumberFormat("en-US");
const abridged = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
/** @type {[string, number][]} */
const TIME_UNITS = [
  ["y", 365 * 86400],
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
];

/** @param {number | null | undefined} value */
export const integer = (value) => (value == null ? NONE : grouped.format(value));

/** 1.2M. @param {number} value */
export const compact = (value) => abridged.format(value);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${integer(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {MetricValue | null | undefined} value */
export function metric(value) {
  if (value == null) return NONE;
  const number = Number(value);
  const size = Math.abs(number);
  if (!Number.isFinite(number)) return String(number);
  if (size >= 1e9 || (size > 0 && size < 1e-3)) return number.toExponential(2);
  return size >= 1e4 || Number.isInteger(number) ? integer(Math.round(number)) : number.toPrecision(size < 1 ? 4 : 5);
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), SIZE_UNITS.length - 1);
  const value = count / 1024 ** power;
  return `${value.toFixed(power && value < 100 ? 1 : 0)} ${SIZE_UNITS[power]}`;
}

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => (whole ? `${Math.round((100 * part) / whole)}%` : NONE);

/** "3 h ago" or "in 7 d". @param {string} time */
export function relative(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const unit = TIME_UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (!unit) return "just now";
  const span = `${Math.round(Math.abs(seconds) / unit[1])} ${unit[0]}`;
  return seconds < 0 ? `in ${span}` : `${span} ago`;
}

/** @param {unknown} value @returns {string} */
export function asJson(value) {
  if (typeof value === "bigint") return String(value);
  if (Array.isArray(value)) return `[${value.map(asJson).join(", ")}]`;
  if (!value || typeof value !== "object") return JSON.stringify(value);
  const members = Object.entries(value).map(([name, member]) => `${JSON.stringify(name)}: ${asJson(member)}`);
  return `{${members.join(", ")}}`;
}

/**
 * A config's values as JSON, by dotted key.
 * @param {object} config @returns {[string, string][]}
 */
export function flatten(config, prefix = "") {
  return Object.entries(config).flatMap(([name, value]) => {
    const nests = value && typeof value === "object" && !Array.isArray(value) && Object.keys(value).length;
    return nests ? flatten(value, `${prefix}${name}.`) : [[prefix + name, asJson(value)]];
  });
}

/** The words of "a, b". @param {string} text */
export const splitList = (text) => text.split(",").flatMap((word) => word.trim() || []);

/** Ascending whole numbers as "3" and "16–23". @param {number[]} numbers */
export function ranges(numbers) {
  const firsts = numbers.filter((number, at) => numbers[at - 1] !== number - 1);
  const lasts = numbers.filter((number, at) => numbers[at + 1] !== number + 1);
  return firsts.map((first, at) => (first === lasts[at] ? String(first) : `${first}–${lasts[at]}`));
}

/** "a, b, and 5 more". @param {string[]} items @param {number} most */
export const listed = (items, most) =>
  items.slice(0, most).join(", ") + (items.length > most ? `, and ${integer(items.length - most)} more` : "");

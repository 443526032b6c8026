// Numbers and times in words. Times are local, or UTC if the reader chose it.

import { setting } from "./settings.js";

export const DAY_MS = 86_400_000;
const UNITS = Object.entries({ d: DAY_MS, h: 3_600_000, m: 60_000, s: 1000 });

/** @type {(number: number) => string} */
export const grouped = new Intl.NumberFormat("en-US").format;

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @type {(count: number) => string} As `42K`. */
export const compact = new Intl.NumberFormat("en-US", { notation: "compact" }).format;

/** @param {number} usd */
export function dollars(usd) {
  if (usd >= 1000) return `$${grouped(Math.round(usd))}`;
  return `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;
}

/**
 * To the cent, so that a column of them lines up.
 * @param {number} usd
 */
export function roundDollars(usd) {
  if (usd > 0 && usd < 0.005) return "<$0.01";
  return usd < 1 ? `$${usd.toFixed(2)}` : dollars(usd);
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)}s`;
  const largest = UNITS.findIndex(([, unit]) => ms >= unit);
  const parts = UNITS.map(([name, unit], nth) => Math.floor((ms % (UNITS[nth - 1]?.[1] ?? Infinity)) / unit) + name);
  return parts.slice(largest, largest + 2).join(" ");
}

/** @param {string} time */
export function ago(time) {
  const ms = Date.now() - Date.parse(time);
  const [name, unit] = UNITS.find(([, unit]) => ms >= unit) ?? ["s", 1000];
  return ms < 5000 ? "just now" : `${Math.floor(ms / unit)}${name} ago`;
}

/**
 * On the reader's clock, as `2026-03-04`, `10:15:02` and `.120`.
 * @param {string | number} time
 */
export function clock(time) {
  const date = new Date(time);
  const shifted = new Date(date.getTime() - (setting("utc") ? 0 : 60_000 * date.getTimezoneOffset()));
  const text = shifted.toJSON() ?? "";
  return { day: text.slice(0, -14), second: text.slice(-13, -5), fraction: text.slice(-5, -1) };
}

/** @param {string | number} time */
export function moment(time) {
  const { day, second } = clock(time);
  return `${day} ${second}`;
}

/**
 * Reads `15m` or `1h30m` (ago), `10:15`, `2026-03-04 10:15:02` or RFC 3339.
 * @param {string} text
 * @param {string | number} near A time of day is on this time's day.
 * @returns {string | undefined}
 */
export function parseTime(text, near) {
  const words = text.trim().toUpperCase();
  if (/^(\d+(\.\d+)? ?[DHMS] ?)+(AGO)?$/.test(words)) {
    const msOf = (/** @type {string} */ name) => UNITS.find(([own]) => own === name.toLowerCase())?.[1] ?? 0;
    const parts = [...words.matchAll(/([\d.]+) ?([DHMS])/g)];
    return timestamp(parts.reduce((time, [, amount, name = ""]) => time - Number(amount) * msOf(name), Date.now()));
  }
  const form = /^(\d{4}-\d\d-\d\d)?[T ]?(?:(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?))? ?(Z|[+-]\d\d:\d\d)?$/.exec(words);
  if (!form?.[1] && !form?.[2]) return undefined;
  const [, day = clock(near).day, hour = "0", rest = ":00", zone = setting("utc") ? "Z" : ""] = form;
  // A browser takes 30 February for a day in March.
  if (!timestamp(`${day}T00:00Z`)?.startsWith(day)) return undefined;
  return timestamp(`${day}T${hour.padStart(2, "0")}${rest}${zone}`);
}

/**
 * In RFC 3339, if it is a time that a server takes.
 * @param {string | number} time
 */
export function timestamp(time) {
  const date = new Date(time);
  return date.getUTCFullYear() > 0 && date.getUTCFullYear() < 9999 ? date.toJSON() : undefined;
}

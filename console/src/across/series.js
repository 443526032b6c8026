// Rows of usage as bars: one for each hour, day or week, with none left out between, and each split into series.

/** @import { Spent, UsageKey, UsageRow } from "../../../clients/typescript/src/index.js" */
/** @typedef {"hour" | "day" | "week"} Step */

/**
 * @typedef {object} Bar
 * @property {number} since In milliseconds.
 * @property {number} until
 * @property {number[]} values One for each series.
 * @property {number} total
 */

/** One more stands for the rest. */
export const MAX_SERIES = 7;
export const MAX_BARS = 200;
/** A lone bar would have no time around it. */
const LEAST_BARS = 8;
export const STEP_MS = { hour: 3_600_000, day: 86_400_000, week: 7 * 86_400_000 };

/** @param {Spent} spent */
export function tokensOf({ input_tokens = 0, output_tokens = 0, cache_read_tokens = 0, cache_write_tokens = 0 }) {
  return input_tokens + output_tokens + cache_read_tokens + cache_write_tokens;
}

/**
 * The finest that gives a readable number of bars.
 * @param {number} spanMs
 * @returns {Step}
 */
export function stepFor(spanMs) {
  if (spanMs <= 2 * STEP_MS.day + STEP_MS.hour) return "hour";
  return spanMs <= 120 * STEP_MS.day ? "day" : "week";
}

export class Calendar {
  /**
   * @param {Step} step
   * @param {boolean} isUtc Otherwise days begin as on this machine.
   */
  constructor(step, isUtc) {
    this.step = step;
    this.isUtc = isUtc;
  }

  /** @param {UsageRow} row */
  startOf(row) {
    const key = row[this.step] ?? "";
    return Date.parse(this.step === "hour" ? key : `${key}T00:00${this.isUtc ? "Z" : ""}`);
  }

  /**
   * A day need not have 24 hours, nor begin at midnight.
   * @param {number} start
   * @param {number} steps
   */
  add(start, steps) {
    if (this.step === "hour" || this.isUtc) return start + steps * STEP_MS[this.step];
    const date = new Date(start);
    const days = steps * (this.step === "week" ? 7 : 1);
    date.setDate(date.getDate() + days);
    return date.setHours(0, 0, 0, 0);
  }

  /**
   * @param {number} start
   * @param {Intl.DateTimeFormatOptions} parts
   */
  format(start, parts) {
    return new Date(start).toLocaleString("en-US", {
      ...parts,
      hourCycle: "h23",
      timeZone: this.isUtc ? "UTC" : undefined,
    });
  }
}

/**
 * The latest {@link MAX_BARS} at most, which are widened with empty ones to cover the stretch that was asked for.
 * @param {UsageRow[]} rows In order of time.
 * @param {Calendar} calendar
 * @param {{since: number, until: number}} stretch NaN where it is open.
 * @param {{key: UsageKey, names: (string | null)[], measure: (spent: Spent) => number}} series
 * @returns {{bars: Bar[], isCut: boolean}}
 */
export function barsOf(rows, calendar, stretch, { key, names, measure }) {
  const dated = rows.map((row) => ({ row, start: calendar.startOf(row) })).filter(({ start }) => !Number.isNaN(start));
  const [first, last] = [dated[0]?.start, dated.at(-1)?.start];
  if (first === undefined || last === undefined) return { bars: [], isCut: false };
  let end = calendar.add(last, 1);
  for (let added = 0; end < stretch.until && added < MAX_BARS / 2; added++) end = calendar.add(end, 1);

  /** @type {Bar[]} */
  const bars = [];
  const least = Number.isNaN(stretch.since) ? LEAST_BARS : 0;
  for (let until = end; bars.length < MAX_BARS && (until > first || until > stretch.since || bars.length < least);) {
    const since = calendar.add(until, -1);
    bars.unshift({ since, until, values: Array(names.length + 1).fill(0), total: 0 });
    until = since;
  }
  let index = 0;
  for (const { row, start } of dated) {
    while (start >= (bars[index]?.until ?? Infinity)) index++;
    const bar = bars[index];
    if (!bar || start < bar.since) continue;
    const named = names.indexOf(row[key] ?? null);
    const own = named < 0 ? names.length : named;
    bar.values[own] = (bar.values[own] ?? 0) + measure(row);
    bar.total += measure(row);
  }
  return { bars, isCut: first < (bars[0]?.since ?? first) };
}

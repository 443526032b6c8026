// Asks the server for all that the page of usage shows.

import { parseTime } from "../format.js";
import { isKind } from "../server.js";
import { setting } from "../settings.js";
import { Calendar, STEP_MS, stepFor } from "./series.js";

/** @import { Client, RunsQuery, UsageKey, UsagePage, UsageRow } from "../../../clients/typescript/src/index.js" */
/** @import { View } from "../address.js" */

/**
 * @typedef {object} Spending
 * @property {UsagePage} split By the key alone, since a run that lasts into another day is in two rows over time.
 * @property {UsageRow[]} rows By time and the key.
 * @property {Calendar} calendar
 * @property {{since: number, until: number}} stretch NaN where it is open.
 * @property {string[]} notes
 */

const MAX_SPLIT_ROWS = 200;
const [PAGE_ROWS, MAX_ROWS] = [10_000, 50_000];

/**
 * @param {Client} client
 * @param {RunsQuery} query
 * @param {View} view
 * @param {UsageKey} key
 * @returns {Promise<Spending>}
 */
export async function readSpending(client, query, view, key) {
  const since = Date.parse((view.last ? parseTime(view.last, Date.now()) : view.since) ?? "");
  const until = view.until ? Date.parse(view.until) : since && Date.now();
  const stretch = { since, until };
  const zone = setting("utc") ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone;

  /** @param {string} tz */
  async function overTime(tz) {
    const chosen = view.step ?? (until > since ? stepFor(until - since) : undefined);
    const calendar = new Calendar(chosen ?? "day", tz === "UTC");
    const read = await readRows(client, { ...query, tz, by: [calendar.step, key] });
    const [first, last] = [read.rows[0], read.rows.at(-1)];
    if (chosen || !first || !last) return { ...read, calendar };
    // Only the answer tells how long a stretch the runs cover.
    const step = stepFor(calendar.startOf(last) - calendar.startOf(first) + STEP_MS.day);
    if (step === calendar.step) return { ...read, calendar };
    return {
      ...(await readRows(client, { ...query, tz, by: [step, key] })),
      calendar: new Calendar(step, tz === "UTC"),
    };
  }

  const inOwnZone = overTime(zone).catch(async (error) => {
    // A server in a small image has no list of time zones.
    if (zone === "UTC" || !isKind(error, "invalid_input")) throw error;
    const read = await overTime("UTC");
    return { ...read, notes: [...read.notes, `The chart is in UTC, since the server does not know the zone ${zone}.`] };
  });
  const [split, read] = await Promise.all([client.usage({ ...query, by: key, limit: MAX_SPLIT_ROWS }), inOwnZone]);
  const notes = split.cursor
    ? [...read.notes, `The table has only the ${split.rows.length} that cost most.`]
    : read.notes;
  return { ...read, split, stretch, notes };
}

/**
 * @param {Client} client
 * @param {import("../../../clients/typescript/src/index.js").UsageQuery} query
 */
async function readRows(client, query) {
  /** @type {UsageRow[]} */
  const rows = [];
  for await (const page of client.usagePages({ ...query, limit: PAGE_ROWS })) {
    rows.push(...page.rows);
    if (page.cursor && rows.length >= MAX_ROWS)
      return { rows, notes: ["The chart ends early. Choose a shorter time."] };
  }
  return { rows, notes: [] };
}

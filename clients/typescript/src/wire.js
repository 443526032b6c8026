// Arguments to requests, and answers to values and errors. Nothing here does I/O.

import { TailspoolError } from "./errors.js";

/** @import { RunsQuery } from "./runs.js" */
/** @import { NewRecord, Page, Query } from "./values.js" */

/** A server hangs up on more, which would look like an outage. */
const MAX_BODY_BYTES = 16 << 20;
const FOREIGN = "the response is not from a Tailspool server; check the URL";
/** @type {Map<unknown, import("./errors.js").ErrorKind>} */
const KINDS = new Map([
  ["not_found", "not_found"],
  ["cursor_invalid", "invalid_cursor"],
  ["batch_conflict", "batch_conflict"],
]);

/** @param {string} message */
export function invalid(message) {
  return new TailspoolError("invalid_input", message);
}

export function foreign() {
  return new TailspoolError("unsupported", FOREIGN);
}

/** @param {string} name */
export function streamPath(name) {
  // In a URL, dots alone would name another route.
  if (typeof name !== "string" || /^\.{0,2}$|\p{Surrogate}/u.test(name)) {
    throw invalid(`${JSON.stringify(name)} is not a valid stream name`);
  }
  return `/v1/streams/${encodeURIComponent(name)}`;
}

/** @param {object} query */
export function queryString(query) {
  const parameters = new URLSearchParams();
  for (const [key, values] of Object.entries(query)) {
    for (const value of key === "signal" ? [] : [values ?? []].flat()) {
      parameters.append(key, String(value instanceof Date ? value.toJSON() : value));
    }
  }
  return String(parameters) && `?${parameters}`;
}

/** @param {Record<string, string>} labels */
export function pairs(labels) {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}

/** @param {RunsQuery} query */
export function runsQuery({ streams, labels = {}, agents, outcomes, ...rest }) {
  return queryString({ stream: streams, label: pairs(labels), agent: agents, outcome: outcomes, ...rest });
}

/**
 * The same filters, from a cursor or from the oldest record.
 * @param {Query} query
 * @param {string} [cursor]
 * @returns {Query}
 */
export function resumed(query, cursor) {
  return { ...query, cursor, from: undefined, since: undefined, tail: undefined, previous: undefined };
}

/** @param {Iterable<string | Uint8Array | NewRecord>} records */
export function appendBody(records) {
  // A string is iterable too, and nobody means a record for each character.
  const lines = Array.from(typeof records === "string" ? [records] : records, recordLine);
  const body = new TextEncoder().encode(lines.join(""));
  if (body.length === 0) throw invalid("there are no records to append");
  if (body.length > MAX_BODY_BYTES) {
    throw invalid("the batch is over 16 MiB as JSON; append fewer records at a time");
  }
  return body;
}

/** @param {string | Uint8Array | NewRecord} record */
function recordLine(record) {
  /** @type {NewRecord} */
  const { text, ...rest } =
    typeof record === "string" || record instanceof Uint8Array ? { text: record } : { ...record };
  const said =
    text instanceof Uint8Array
      ? { bytes: btoa(Array.from(text, (byte) => String.fromCharCode(byte)).join("")) }
      : { text };
  const kind = rest.reason === undefined ? undefined : "event";
  return `${JSON.stringify({ kind, ...rest, ...said })}\n`;
}

/**
 * @param {string} body
 * @param {string} key One that a server's answer has.
 * @returns {any}
 */
export function parse(body, key) {
  const value = objectIn(body);
  if (value[key] === undefined) throw foreign();
  return value;
}

/**
 * @param {string} body
 * @returns {Page}
 */
export function parsePage(body) {
  const { records, cursor, more, older, state } = parse(body, "records");
  return { items: records, cursor, more, older, state };
}

/**
 * @param {string} body
 * @param {Response} [response] There is none for a watch's last event.
 */
export function refusal(body, response) {
  const problem = objectIn(body);
  const code = typeof problem.code === "string" && problem.detail ? problem.code : undefined;
  const status = response?.status ?? problem.status;
  const asked = response?.headers.get("retry-after") ?? "";
  const askedMs = /^\d+$/.test(asked) ? 1000 * Number(asked) : Date.parse(asked) - Date.now();
  const message = code ? problem.detail : `status ${status}: ${FOREIGN}`;
  const retryAfterMs = askedMs > 0 ? askedMs : 0;
  return new TailspoolError(kindOf(status, code), message, { status, code, retryAfterMs });
}

/**
 * @param {number} status
 * @param {string} [code]
 */
function kindOf(status, code) {
  if (status === 408 || status === 429 || status >= 500) return "unavailable";
  if (status === 401 || status === 403) return "denied";
  return code ? (KINDS.get(code) ?? "invalid_input") : "unsupported";
}

/**
 * @param {string} json
 * @returns {any} Empty if it is no JSON.
 */
function objectIn(json) {
  try {
    return JSON.parse(json) ?? {};
  } catch {
    return {};
  }
}

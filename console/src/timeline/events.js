// Our own events that the timeline treats apart. crates/parse/src/events.rs defines them.

/** @import { LogLine } from "./lines.js" */

/**
 * The attempt that a line starts. A supervisor counts attempts, and a container's runtime restarts.
 * @param {LogLine} line
 */
export function attemptOf({ kind, reason, fields }) {
  if (kind !== "event" || reason !== "started") return undefined;
  return Number(fields?.attempt ?? Number(fields?.restarts) + 1) || undefined;
}

/** @param {LogLine} line */
export function attachesSession({ reason }) {
  return reason === "session_attached";
}

/** @param {LogLine} line One file's part of what a run changed. */
export function isPatch({ reason }) {
  return reason === "git_patch";
}

/**
 * Where a guard has kept a result that it cut, and the agent's id for the call if the guard knew it.
 * @param {LogLine} line
 */
export function keptResultOf({ reason, fields }) {
  return reason === "tool_call" && fields?.stream ? { stream: fields.stream, id: fields.id } : undefined;
}

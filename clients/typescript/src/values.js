// What the client takes and gives. Keys are those of the server's JSON.

/** @typedef {"trace" | "debug" | "info" | "warn" | "error"} Level */
/** @typedef {"running" | "exited" | "interrupted" | "idle"} StreamState */
/** @typedef {LogRecord | Gap | Withheld} Item */

/**
 * @typedef {object} LogRecord A line or an event.
 * @property {"line" | "event"} kind
 * @property {number} seq
 * @property {string} time RFC 3339, to the microsecond.
 * @property {string} source
 * @property {string} text Without a final newline. What is not UTF-8 has become U+FFFD.
 * @property {string} [bytes] The exact bytes in base64, if they are not UTF-8.
 * @property {Level} [level]
 * @property {string} [reason] What happened, in an event.
 * @property {Record<string, string>} [fields]
 * @property {boolean} [partial] No newline followed the text.
 * @property {number} [continues] The `seq` of the part before, in a later part of a long line.
 * @property {number} [offset] Where this piece starts, if a page had room for only a piece.
 * @property {boolean} [content] It is conversation or tool output.
 * @property {string} [via] The token that appended it.
 */

/**
 * @typedef {object} Gap Records are missing here. No filter hides a gap.
 * @property {"gap"} kind
 * @property {"retention" | "damaged" | "interrupted" | "overflow" | "source_lost" | "replaced"} reason
 * @property {number} [lost] How many, if that is known.
 * @property {string} text The same, in words.
 * @property {number} [seq] Only if a writer stored it.
 * @property {string} [time]
 */

/**
 * @typedef {object} Withheld Stands for records of content, which the token may not see.
 * @property {"withheld"} kind
 * @property {number} count
 */

/**
 * @typedef {object} Page A bounded stretch of a stream.
 * @property {Item[]} items Oldest first.
 * @property {string} cursor Goes on exactly after this page, also in another process.
 * @property {boolean} more More can be read at once.
 * @property {string} [older] For `before`, if something lies before this page.
 * @property {StreamState} state
 */

/**
 * @typedef {object} Stream One stream, as `tailspool ls` shows it.
 * @property {string} name
 * @property {StreamState} state
 * @property {number} [exit_code]
 * @property {"succeeded" | "failed" | "timed_out" | "stopped" | "gave_up"} [outcome] Of a run that has ended.
 * @property {number} restarts
 * @property {number} first_seq
 * @property {number} last_seq
 * @property {number} disk_bytes
 * @property {string} updated
 * @property {Record<string, string>} labels
 */

/**
 * @typedef {object} Query At most one start, any filters, and a page's size.
 * @property {string} [cursor] A start.
 * @property {number} [from] A start: this `seq`.
 * @property {Date | string} [since] A start: a time, or a duration ago such as `"10m"`.
 * @property {number} [tail] A start: the Nth matching line from the end.
 * @property {boolean} [previous] A start: only the attempt before the latest.
 * @property {Date | string} [until]
 * @property {Level} [level] The least.
 * @property {string | string[]} [source]
 * @property {string} [grep] In the syntax of Rust's regex crate.
 * @property {number} [context] Lines on each side of a match.
 * @property {number} [limit]
 * @property {number} [max_bytes]
 * @property {AbortSignal} [signal] Makes the call, or the iteration, throw its reason.
 */

/**
 * @typedef {object} NewRecord A line to append or, with a `reason`, an event.
 * @property {string | Uint8Array} text
 * @property {string} [reason]
 * @property {Date | string} [time]
 * @property {string} [source]
 * @property {Level} [level]
 * @property {Record<string, unknown>} [fields] A value that is no string is kept as its JSON.
 * @property {boolean} [content]
 */

/**
 * @typedef {object} Appended Where a batch was stored.
 * @property {number} first_seq
 * @property {number} last_seq
 */

/**
 * @typedef {object} ClientOptions
 * @property {number} [silenceMs] A connection that is quiet for this long is broken. 30 s by default.
 * @property {number} [retryForMs] How long a call is tried again. A minute by default.
 * @property {boolean} [partialAnswers] Takes an answer across runs while the server still has `unread_streams`.
 * @property {(error: import("./errors.js").TailspoolError, pauseMs: number) => void} [onRetry]
 *   Is told before each new try, and may throw to give up.
 */

export {};

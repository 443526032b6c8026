export type Level = "trace" | "debug" | "info" | "warn" | "error";
export type StreamState = "running" | "exited" | "interrupted" | "idle";
export type Item = LogRecord | Gap | Withheld;
export type LogRecord = {
    kind: "line" | "event";
    seq: number;
    /**
     * RFC 3339, to the microsecond.
     */
    time: string;
    source: string;
    /**
     * Without a final newline. What is not UTF-8 has become U+FFFD.
     */
    text: string;
    /**
     * The exact bytes in base64, if they are not UTF-8.
     */
    bytes?: string;
    level?: Level;
    /**
     * What happened, in an event.
     */
    reason?: string;
    fields?: Record<string, string>;
    /**
     * No newline followed the text.
     */
    partial?: boolean;
    /**
     * The `seq` of the part before, in a later part of a long line.
     */
    continues?: number;
    /**
     * Where this piece starts, if a page had room for only a piece.
     */
    offset?: number;
    /**
     * It is conversation or tool output.
     */
    content?: boolean;
    /**
     * The token that appended it.
     */
    via?: string;
};
export type Gap = {
    kind: "gap";
    reason: "retention" | "damaged" | "interrupted" | "overflow" | "source_lost" | "replaced";
    /**
     * How many, if that is known.
     */
    lost?: number;
    /**
     * The same, in words.
     */
    text: string;
    /**
     * Only if a writer stored it.
     */
    seq?: number;
    time?: string;
};
export type Withheld = {
    kind: "withheld";
    count: number;
};
export type Page = {
    /**
     * Oldest first.
     */
    items: Item[];
    /**
     * Goes on exactly after this page, also in another process.
     */
    cursor: string;
    /**
     * More can be read at once.
     */
    more: boolean;
    /**
     * For `before`, if something lies before this page.
     */
    older?: string;
    state: StreamState;
};
export type Stream = {
    name: string;
    state: StreamState;
    exit_code?: number;
    /**
     * Of a run that has ended.
     */
    outcome?: "succeeded" | "failed" | "timed_out" | "stopped" | "gave_up";
    restarts: number;
    first_seq: number;
    last_seq: number;
    disk_bytes: number;
    updated: string;
    labels: Record<string, string>;
};
export type Query = {
    /**
     * A start.
     */
    cursor?: string;
    /**
     * A start: this `seq`.
     */
    from?: number;
    /**
     * A start: a time, or a duration ago such as `"10m"`.
     */
    since?: Date | string;
    /**
     * A start: the Nth matching line from the end.
     */
    tail?: number;
    /**
     * A start: only the attempt before the latest.
     */
    previous?: boolean;
    until?: Date | string;
    /**
     * The least.
     */
    level?: Level;
    source?: string | string[];
    /**
     * In the syntax of Rust's regex crate.
     */
    grep?: string;
    /**
     * Lines on each side of a match.
     */
    context?: number;
    limit?: number;
    max_bytes?: number;
    /**
     * Makes the call, or the iteration, throw its reason.
     */
    signal?: AbortSignal;
};
export type NewRecord = {
    text: string | Uint8Array;
    reason?: string;
    time?: Date | string;
    source?: string;
    level?: Level;
    /**
     * A value that is no string is kept as its JSON.
     */
    fields?: Record<string, unknown>;
    content?: boolean;
};
export type Appended = {
    first_seq: number;
    last_seq: number;
};
export type ClientOptions = {
    /**
     * A connection that is quiet for this long is broken. 30 s by default.
     */
    silenceMs?: number;
    /**
     * How long a call is tried again. A minute by default.
     */
    retryForMs?: number;
    /**
     * Takes an answer across runs while the server still has `unread_streams`.
     */
    partialAnswers?: boolean;
    /**
     * Is told before each new try, and may throw to give up.
     */
    onRetry?: (error: import("./errors.js").TailspoolError, pauseMs: number) => void;
};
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

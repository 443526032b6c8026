export type ErrorKind = "invalid_input" | "invalid_cursor" | "denied" | "not_found" | "batch_conflict" | "unavailable" | "unsupported";
/**
 * @typedef {"invalid_input" | "invalid_cursor" | "denied" | "not_found" | "batch_conflict"
 *   | "unavailable" | "unsupported"} ErrorKind
 */
export declare class TailspoolError extends Error {
    /** What a program can do about it. Only after `unavailable` may the same call work later. */
    kind: ErrorKind;
    /** The HTTP status, if an answer came. */
    status: number | undefined;
    /** The server's own, such as `scope_missing`. */
    code: string | undefined;
    retryAfterMs: number;
    /**
     * @param {ErrorKind} kind
     * @param {string} message
     * @param {{status?: number, code?: string, retryAfterMs?: number, cause?: unknown}} [details]
     */
    constructor(kind: ErrorKind, message: string, { status, code, retryAfterMs, cause }?: {
        status?: number;
        code?: string;
        retryAfterMs?: number;
        cause?: unknown;
    });
}

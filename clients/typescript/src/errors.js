// The one error type. No message holds the token.

/**
 * @typedef {"invalid_input" | "invalid_cursor" | "denied" | "not_found" | "batch_conflict"
 *   | "unavailable" | "unsupported"} ErrorKind
 */

export class TailspoolError extends Error {
  /**
   * @param {ErrorKind} kind
   * @param {string} message
   * @param {{status?: number, code?: string, retryAfterMs?: number, cause?: unknown}} [details]
   */
  constructor(kind, message, { status, code, retryAfterMs = 0, cause } = {}) {
    super(message, cause ? { cause } : {});
    this.name = "TailspoolError";
    /** What a program can do about it. Only after `unavailable` may the same call work later. */
    this.kind = kind;
    /** The HTTP status, if an answer came. */
    this.status = status;
    /** The server's own, such as `scope_missing`. */
    this.code = code;
    this.retryAfterMs = retryAfterMs;
  }
}

// Requests to one server, and when to try them again. The token goes nowhere else.

import { TailspoolError } from "./errors.js";
import { foreign, invalid, refusal } from "./wire.js";

/**
 * @typedef {object} Call
 * @property {string} target
 * @property {Record<string, string>} [headers]
 * @property {Uint8Array<ArrayBuffer>} [body] With one it is a POST.
 * @property {string} [mediaType] That a success must have.
 * @property {AbortSignal} [signal]
 */

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;
const LONGEST_ASKED_PAUSE_MS = 60_000;
/** An address that has never answered is more likely misspelt than down. */
const FIRST_RETRIES = 3;
/** `fetch` does not tell how an upload goes, so it gets as long as a server would give it. */
const UPLOAD_BYTES_PER_MS = 16;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class Session {
  #base;
  #token;
  #options;
  #hasAnswered = false;

  /**
   * @param {string | URL} url
   * @param {string | (() => string | Promise<string>)} token
   * @param {import("./values.js").ClientOptions} options
   */
  constructor(url, token, { silenceMs = 30_000, retryForMs = 60_000, onRetry }) {
    this.#base = baseOf(url);
    this.#token = token;
    this.#options = { silenceMs, retryForMs, onRetry };
    if (typeof token !== "function") authorization(token);
    if (!(silenceMs > 0)) throw invalid("`silenceMs` must be more than zero");
  }

  /**
   * The whole answer, tried for as long as that may help.
   * @param {Call} call
   */
  async text(call) {
    const started = performance.now();
    for (let failures = 0; ; failures++) {
      try {
        let text = "";
        for await (const chunk of this.chunks(call)) text += chunk;
        return text;
      } catch (error) {
        const isPassing = error instanceof TailspoolError && error.kind === "unavailable";
        if (!isPassing || performance.now() - started >= this.#options.retryForMs) throw error;
        await this.pause(error, failures, call.signal);
      }
    }
  }

  /**
   * One try. Only waiting for the network counts as silence, so a slow caller breaks nothing.
   * @param {Call} call
   * @returns {AsyncGenerator<string, void>}
   */
  async *chunks({ target, headers, body, mediaType = "application/json", signal }) {
    const token = typeof this.#token === "function" ? await this.#token() : this.#token;
    signal?.throwIfAborted();
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    /** @type {RequestInit} */
    const request = {
      method: body ? "POST" : "GET",
      headers: { ...headers, authorization: authorization(token) },
      body,
      redirect: "manual",
      signal: connection.signal,
    };
    signal?.addEventListener("abort", hangUp);
    try {
      const uploadMs = (body?.length ?? 0) / UPLOAD_BYTES_PER_MS;
      const response = await this.#heard(fetch(this.#base + target, request), connection, signal, uploadMs);
      this.#hasAnswered = true;
      if (!response.ok) {
        const text = await this.#heard(response.text(), connection, signal);
        const error = refusal(text, response);
        throw error.kind === "unsupported" && !text && mayBeCut(response) ? this.#cut() : error;
      }
      if (!response.body) throw foreign();
      const [reader, decoder] = [response.body.getReader(), new TextDecoder()];
      let read = await this.#heard(reader.read(), connection, signal);
      if (read.done && mayBeCut(response)) throw this.#cut();
      if (!response.headers.get("content-type")?.startsWith(mediaType)) throw foreign();
      for (; !read.done; read = await this.#heard(reader.read(), connection, signal)) {
        yield decoder.decode(read.value, { stream: true });
      }
    } finally {
      signal?.removeEventListener("abort", hangUp);
      hangUp();
    }
  }

  /**
   * Waits until the next try, or throws the error.
   * @param {TailspoolError} error
   * @param {number} failures Before this one.
   * @param {AbortSignal} [signal]
   */
  async pause(error, failures, signal) {
    if (!this.#hasAnswered && failures >= FIRST_RETRIES) throw error;
    const backoffMs = Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS);
    const askedMs = Math.min(error.retryAfterMs, LONGEST_ASKED_PAUSE_MS);
    const pauseMs = askedMs + backoffMs * (0.5 + Math.random() / 2);
    this.#options.onRetry?.(error, pauseMs);
    signal?.throwIfAborted();
    await new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", wake);
        resolve(undefined);
      };
      const timer = setTimeout(wake, pauseMs);
      signal?.addEventListener("abort", wake);
    });
  }

  #cut() {
    return new TailspoolError("unavailable", `cannot reach ${this.#base}: its response is incomplete`);
  }

  /**
   * Turns silence, and the network's errors, into ours.
   * @template T
   * @param {Promise<T>} promise
   * @param {AbortController} connection
   * @param {AbortSignal} [signal]
   */
  async #heard(promise, connection, signal, extraMs = 0) {
    const timeoutMs = Math.min(this.#options.silenceMs + extraMs, LONGEST_TIMER_MS);
    const timer = setTimeout(() => connection.abort(), timeoutMs);
    try {
      return await promise;
    } catch (cause) {
      signal?.throwIfAborted();
      const why = connection.signal.aborted ? "it stopped responding" : describe(cause);
      throw new TailspoolError("unavailable", `cannot reach ${this.#base}: ${why}`, { cause });
    } finally {
      clearTimeout(timer);
    }
  }
}

/**
 * Chromium takes a head that was cut short for a whole answer without a body.
 * @param {Response} response One whose body is empty.
 */
function mayBeCut({ type, headers }) {
  return type !== "opaqueredirect" && !headers.get("content-length");
}

/** @param {string | URL} url It is never quoted, since it may hold a password. */
function baseOf(url) {
  try {
    const { href } = new URL(url);
    if (/^https?:\/\/[^/@]+\/[^?#]*$/.test(href)) return href.replace(/\/+$/, "");
  } catch {
    // As for any other that is wrong.
  }
  throw invalid("a server's URL must be like http://HOST:PORT or https://HOST, with no user and no query");
}

/** @param {string} token */
function authorization(token) {
  if (typeof token === "string" && /^[!-~]+$/.test(token.trim())) return `Bearer ${token.trim()}`;
  throw invalid("the token must be one word, as `tailspool token create` printed it");
}

/**
 * Node says only "fetch failed", and keeps the reason inside.
 * @param {unknown} error
 * @returns {string}
 */
function describe(error) {
  if (!(error instanceof Error)) return String(error);
  return (error.cause ? describe(error.cause) : "") || error.message;
}

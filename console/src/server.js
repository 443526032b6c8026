// The server, through the TypeScript client, and the routes that only the console calls.
//
// Every call is tried again for as long as that may help; meanwhile the page is told of the trouble.

import { Client, TailspoolError } from "../../clients/typescript/src/index.js";
import { Session } from "../../clients/typescript/src/session.js";
import { parse, queryString, refusal, streamPath } from "../../clients/typescript/src/wire.js";
import { Connection } from "./connection.js";
import { h } from "./dom.js";

/** @import { Query } from "../../clients/typescript/src/index.js" */
/** @import { Histogram } from "./stream/histogram.js" */
/** @import { Run } from "./stream/run.js" */
/** @import { Span } from "./text/matcher.js" */
/** @import { Reading } from "./timeline/conversation.js" */

/** With the path under which a proxy serves it. */
const BASE = new URL(".", location.href);
/** The probe does no work and waits behind none, so a server that is silent to it for this long hangs. */
const HUNG_AFTER_MS = 8000;

export class Server {
  #token;
  #session;
  #connection;

  /**
   * @param {string} token
   * @param {import("./connection.js").Listener} listener
   * @param {AbortSignal} signal Aborted when the token is given up.
   */
  constructor(token, listener, signal) {
    const connection = new Connection(listener);
    const probing = new Session(BASE, token, { retryForMs: 0, silenceMs: HUNG_AFTER_MS });
    const tokenWhenReachable = () => connection.reachable.then(() => token);
    const options = { retryForMs: Infinity, onRetry: connection.retrying.bind(connection) };
    this.client = new Client(BASE, tokenWhenReachable, { ...options, partialAnswers: true });
    this.#session = new Session(BASE, tokenWhenReachable, options);
    this.#token = token;
    this.#connection = connection;
    connection.keepProbing(() => identify(probing, signal), signal);
  }

  /** False until the server has said whose the token is. */
  get lacksContent() {
    return this.#connection.identity?.scopes.includes("content") === false;
  }

  /**
   * @param {string} stream
   * @param {number | undefined} at A record of the run. By default, the last.
   * @param {AbortSignal} signal
   * @returns {Promise<Run>}
   */
  summary(stream, at, signal) {
    return this.#call({ target: consolePath(stream, "summary", { budget: 65_536, at }), signal }, "summary");
  }

  /**
   * @param {string} stream
   * @param {{path: string, patch: boolean, from: number, end: number}} query
   * @param {AbortSignal} signal
   * @returns {Promise<import("./stream/changes.js").Edits>}
   */
  edits(stream, query, signal) {
    return this.#call({ target: consolePath(stream, "edits", query), signal }, "edits");
  }

  /**
   * @param {string} stream
   * @param {Query} query
   * @param {AbortSignal} signal
   * @returns {Promise<import("./stream/counts.js").Counted>}
   */
  tally(stream, query, signal) {
    return this.#call({ target: consolePath(stream, "tally", query), signal }, "count");
  }

  /**
   * @param {string} stream
   * @param {{buckets: number, since?: string, until?: string, from?: number}} query
   * @param {AbortSignal} signal
   * @returns {Promise<Histogram>}
   */
  histogram(stream, query, signal) {
    const target = `${streamPath(stream)}/histogram${queryString({ ...query, agents: true })}`;
    return this.#call({ target, signal }, "buckets");
  }

  /**
   * @param {string} stream
   * @param {number[]} lines
   * @param {{source?: Query["source"], whole?: boolean}} query The sources are those that are shown.
   * @param {AbortSignal} signal
   * @returns {Promise<{readings: Reading[], next?: number}>}
   */
  conversation(stream, lines, query, signal) {
    const target = consolePath(stream, "conversation", { seq: lines.join(","), ...query });
    return this.#call({ target, signal }, "readings");
  }

  /**
   * Where a pattern matches in the first few of the texts.
   * @param {string} grep
   * @param {string[]} texts
   * @param {AbortSignal} signal
   * @returns {Promise<Span[][]>}
   */
  matches(grep, texts, signal) {
    return this.#aboutTexts("/console/matches", { grep, texts }, "matches", signal);
  }

  /**
   * @param {string[]} texts
   * @param {AbortSignal} signal
   * @returns {Promise<import("./text/markdown.js").MarkdownNode[][]>}
   */
  markdown(texts, signal) {
    return this.#aboutTexts("/console/markdown", { texts }, "trees", signal);
  }

  /**
   * @param {string} target
   * @param {{texts: string[], grep?: string}} question
   * @param {string} key
   * @param {AbortSignal} signal
   */
  async #aboutTexts(target, question, key, signal) {
    const body = new TextEncoder().encode(JSON.stringify(question));
    try {
      return (await this.#call({ target, body, signal }, key))[key];
    } catch (error) {
      if (!isAbort(error) && !(error instanceof TailspoolError)) throw error;
      // Lines can be read without, and reading them tells of a bad pattern or token.
      return question.texts.map(() => []);
    }
  }

  /**
   * By a form, so that the browser streams it to disk and no URL holds the token.
   * @param {string} stream
   * @param {object} query Of an export.
   * @param {(why?: string) => void} onRefused Gets the server's reason, if it gave one.
   */
  download(stream, query, onRefused) {
    const target = `download-${performance.now()}`;
    const fields = new URLSearchParams(queryString({ token: this.#token, stream, ...query }));
    const inputs = [...fields].map(([name, value]) => h("input", { type: "hidden", name, value }));
    const form = h("form", { method: "post", action: "console/download", target, hidden: true }, ...inputs);
    const frame = h("iframe", { name: target, hidden: true });
    document.body.append(frame, form);
    // An attachment loads nothing into its frame.
    frame.addEventListener("load", () => {
      if (frame.contentDocument?.URL === "about:blank") return;
      const { code, message } = refusal(frame.contentDocument?.querySelector("pre")?.textContent ?? "");
      frame.remove();
      onRefused(code && message);
    });
    form.submit();
    form.remove();
  }

  /**
   * @param {import("../../clients/typescript/src/session.js").Call} call
   * @param {string} key That the answer must have.
   */
  async #call(call, key) {
    for (;;) {
      try {
        return parse(await this.#session.text(call), key);
      } catch (error) {
        // A session gives up on an address that has never answered it, but this one served the page.
        if (!isKind(error, "unavailable")) throw error;
      }
    }
  }
}

/**
 * @param {string} stream
 * @param {string} route
 * @param {object} query
 */
function consolePath(stream, route, query) {
  return `/console/streams/${encodeURIComponent(stream)}/${route}${queryString(query)}`;
}

/**
 * The token that a one-time link stands for.
 * @param {string} code
 * @returns {Promise<string>}
 */
export async function redeem(code) {
  const session = new Session(BASE, code, { retryForMs: 10_000 });
  return parse(await session.text({ target: "/console/sign-in", body: new Uint8Array() }), "token").token;
}

/**
 * Throws unless the token may read.
 * @param {string} token
 */
export async function check(token) {
  await identify(new Session(BASE, token, { retryForMs: 3000 }));
}

/**
 * Revokes the token if a link was traded for it. The server leaves any other as it is.
 * @param {string} token
 */
export async function release(token) {
  const session = new Session(BASE, token, { retryForMs: 3000, silenceMs: HUNG_AFTER_MS });
  await session.text({ target: "/console/sign-out", body: new Uint8Array() });
}

/**
 * @param {Session} session
 * @param {AbortSignal} [signal]
 * @returns {Promise<import("./connection.js").Identity>}
 */
async function identify(session, signal) {
  return parse(await session.text({ target: "/console/token", signal }), "scopes");
}

/**
 * @param {unknown} error
 * @param {TailspoolError["kind"]} kind
 * @returns {error is TailspoolError}
 */
export function isKind(error, kind) {
  return error instanceof TailspoolError && error.kind === kind;
}

/** @param {unknown} error */
export function isUnknownToken(error) {
  return isKind(error, "denied") && error.status === 401;
}

/** @param {unknown} error */
export function isAbort(error) {
  return error instanceof DOMException && error.name === "AbortError";
}

/**
 * As a sentence.
 * @param {unknown} error
 */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
}

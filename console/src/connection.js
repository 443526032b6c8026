// Whether the server is there. A probe asks every second, so that the page knows even when it has nothing to ask.
//
// While the server is away, calls wait for the probe and do not fail again. So their pauses stay short, and all go on
// as soon as it is back.

import { TailspoolError } from "../../clients/typescript/src/index.js";
import { sleep, whenVisible } from "./pacing.js";

/**
 * @typedef {object} Identity The token, as `tailspool token list --json` has it.
 * @property {string} name
 * @property {string} subject
 * @property {string[]} scopes
 * @property {string[]} [streams]
 * @property {Record<string, string>} [selector]
 * @property {string} [expires]
 */

/**
 * @typedef {object} Listener
 * @property {(error?: TailspoolError) => void} troubled Gets nothing once the trouble is over.
 * @property {(identity: Identity) => void} identified
 * @property {(error: TailspoolError) => void} denied
 */

const [PROBE_MS, PROBE_WHILE_AWAY_MS] = [1000, 250];
/** How long a call's next try gets to fail, before the trouble counts as over. */
const TRY_MS = 300;

export class Connection {
  /** @type {Promise<void>} Pending while the server is away. */
  reachable = Promise.resolve();
  /** @type {(() => void) | undefined} Resolves it. */
  #arrived;
  /** @type {Identity | undefined} Once the server has told. */
  identity;
  #listener;
  #troubleUntil = 0;

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
  }

  /**
   * @param {TailspoolError} error Of a call.
   * @param {number} pauseMs Before its next try.
   */
  retrying(error, pauseMs) {
    if (error.kind !== "unavailable") return;
    this.#troubleUntil = Math.max(this.#troubleUntil, performance.now() + pauseMs + TRY_MS);
    this.#failed(error);
  }

  /**
   * @param {() => Promise<Identity>} probe One try.
   * @param {AbortSignal} signal
   */
  async keepProbing(probe, signal) {
    while (!signal.aborted) {
      try {
        this.identity = await probe();
        this.#listener.identified(this.identity);
        this.#answered();
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof TailspoolError)) throw error;
        if (error.kind === "unavailable") this.#failed(error);
        else this.#answered();
        if (error.kind === "denied") return this.#listener.denied(error);
      }
      await sleep(this.#arrived ? PROBE_WHILE_AWAY_MS : PROBE_MS, signal);
      await whenVisible(signal);
    }
  }

  /** The trouble is over, unless a call still waits for its next try. */
  #answered() {
    this.#setAway(false);
    if (performance.now() >= this.#troubleUntil) this.#listener.troubled();
  }

  /** @param {TailspoolError} error One with a code is from a server that is there, but busy. */
  #failed(error) {
    this.#setAway(!error.code);
    this.#listener.troubled(error);
  }

  /** @param {boolean} isAway */
  #setAway(isAway) {
    if (isAway && !this.#arrived) this.reachable = new Promise((resolve) => (this.#arrived = resolve));
    if (isAway) return;
    this.#arrived?.();
    this.#arrived = undefined;
  }
}

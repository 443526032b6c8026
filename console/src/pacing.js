// Waiting. A hidden tab asks the server for nothing.

/** A repeated request keeps the server busy for at most one part in this many. */
const REST_FACTOR = 8;

/**
 * Resolves early when aborted.
 * @param {number} ms
 * @param {AbortSignal} [signal]
 * @returns {Promise<void>}
 */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", wake);
  });
}

/** @param {AbortSignal} signal */
export async function whenVisible(signal) {
  if (!document.hidden || signal.aborted) return;
  const waiting = within(signal);
  document.addEventListener("visibilitychange", () => waiting.abort(), { signal: waiting.signal });
  await new Promise((resolve) => waiting.signal.addEventListener("abort", resolve));
}

/**
 * A controller that is also aborted with its parent, and leaves nothing behind on it.
 * @param {AbortSignal} parent
 */
export function within(parent) {
  const child = new AbortController();
  if (parent.aborted) child.abort();
  parent.addEventListener("abort", () => child.abort(), { signal: child.signal });
  return child;
}

/**
 * Does the work until aborted, and rests longer the longer it takes.
 * @param {number} leastRestMs
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} work
 */
export async function repeat(leastRestMs, signal, work) {
  // The quickest of the last turns counts, since a turn that waited out an outage says nothing of the work.
  let turnsMs = [0, 0, 0];
  while (!signal.aborted) {
    const started = performance.now();
    await work();
    turnsMs = [...turnsMs.slice(1), performance.now() - started];
    const restMs = Math.min(REST_FACTOR * Math.min(...turnsMs), 15 * leastRestMs);
    await sleep(Math.max(leastRestMs, restMs), signal);
    await whenVisible(signal);
  }
}

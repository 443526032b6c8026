// Which tabs may hold a watch.
//
// A browser has six connections to a host for all its tabs, and a watch keeps one. Hidden tabs hold none.
// Of windows that are in sight together, the latest few watch, and the others ask for pages.

const SLOTS = 3;
const channel = new BroadcastChannel("tailspool:watches");
const tab = Math.random();
/** @type {Set<number>} The tabs that have claimed a slot after this one. */
const later = new Set();
let claimed = 0;
let onLost = () => {};

channel.addEventListener("message", ({ data }) => {
  if (data.claimed > claimed || (data.claimed === claimed && data.tab > tab)) later.add(data.tab);
  else later.delete(data.tab);
  if (!hasSlot()) onLost();
});

/**
 * @param {AbortSignal} signal Gives the slot up.
 * @param {() => void} lost
 */
export function claimSlot(signal, lost) {
  later.clear();
  [claimed, onLost] = [Date.now(), lost];
  channel.postMessage({ tab, claimed });
  const leave = () => channel.postMessage({ tab, claimed: 0 });
  signal.addEventListener("abort", leave);
  addEventListener("pagehide", leave, { signal });
}

export function hasSlot() {
  return later.size < SLOTS;
}

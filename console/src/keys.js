// Keys for the common moves, and the sheet that lists them.

import { h, icon, signButton } from "./dom.js";

/** @typedef {[keys: string[], does: string, act: () => unknown]} Binding */

/**
 * Typing in a field, and the browser's own shortcuts, are left alone.
 * @param {KeyboardEvent} event
 * @param {Binding[]} bindings
 */
export function press(event, bindings) {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (target instanceof Element && target.closest("input, select, dialog, .menu[open]")) return;
  if (key === "Enter" && target instanceof Element && target.closest("a, button, summary")) return;
  const binding = bindings.find(([keys]) => keys.includes(key));
  if (!binding) return;
  event.preventDefault();
  binding[2]();
}

/** @param {Binding[]} bindings */
export function showKeys(bindings) {
  const name = (/** @type {string} */ key) => ({ ArrowDown: "↓", ArrowUp: "↑", Escape: "Esc" })[key] ?? key;
  const entries = bindings.map(([keys, does]) =>
    h("div", {}, h("dt", {}, ...keys.map((key) => h("kbd", {}, name(key)))), h("dd", {}, does)),
  );
  const close = signButton("Close", icon("close"), () => document.querySelector("dialog")?.close());
  const header = h("header", {}, h("h2", {}, "Keys"), close);
  const sheet = h("dialog", { "aria-label": "Keys" }, header, h("dl", {}, ...entries));
  sheet.addEventListener("close", () => sheet.remove());
  document.body.append(sheet);
  sheet.showModal();
}

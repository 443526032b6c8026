// What this browser remembers, shared by its tabs. Servers under different paths of one host are kept apart.

/** @typedef {"token" | "refusal" | "theme" | "utc" | "nowrap" | "summary"} Name */

const PREFIX = `tailspool:${location.pathname}:`;
/** @type {Map<Name, string>} For a browser that refuses to store. */
const unstored = new Map();

/** @param {Name} name */
export function setting(name) {
  try {
    return unstored.get(name) ?? localStorage.getItem(PREFIX + name) ?? "";
  } catch {
    return "";
  }
}

/**
 * @param {Name} name
 * @param {string} value Empty to forget it.
 */
export function remember(name, value) {
  try {
    if (value) localStorage.setItem(PREFIX + name, value);
    else localStorage.removeItem(PREFIX + name);
  } catch {
    unstored.set(name, value);
  }
}

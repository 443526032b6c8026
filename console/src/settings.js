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

/**
 * What only this tab remembers, until it is closed or signs out.
 * @param {string} name
 */
export function tabSetting(name) {
  try {
    return sessionStorage.getItem(PREFIX + name) ?? "";
  } catch {
    return "";
  }
}

/**
 * @param {string} name
 * @param {string} value
 */
export function rememberInTab(name, value) {
  try {
    sessionStorage.setItem(PREFIX + name, value);
  } catch {
    // A browser that refuses to store only loses its place.
  }
}

export function forgetTabSettings() {
  try {
    for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
  } catch {
    // Then nothing was stored.
  }
}

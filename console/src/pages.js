// The pages' code. That of the first page is loaded alone, so that it shows sooner. The others follow in a while, so
// that they still open when the server has gone away.

/** @import { View } from "./address.js" */

/**
 * @typedef {object} Page
 * @property {(view: View) => void} show
 * @property {() => void} redraw After a setting has changed.
 * @property {import("./keys.js").Binding[]} bindings
 */
/** @typedef {new (context: import("./main.js").Context, stream: string) => Page} PageClass */

const OTHERS_AFTER_MS = 2000;
const IMPORTS = {
  runs: async () => (await import("./across/runs.js")).RunsPage,
  stream: async () => (await import("./stream/page.js")).StreamPage,
  search: async () => (await import("./across/search.js")).SearchPage,
  usage: async () => (await import("./across/usage.js")).UsagePage,
  failures: async () => (await import("./across/failures.js")).FailuresPage,
  streams: async () => (await import("./list/page.js")).ListPage,
};
/** @type {Map<string, PageClass>} */
const loaded = new Map();

/** @param {View} view */
export function loadedPage(view) {
  return loaded.get(nameOf(view));
}

/** @param {View} view */
export async function loadPage(view) {
  const name = nameOf(view);
  const Page = await IMPORTS[name]();
  if (loaded.size === 0) setTimeout(loadAll, OTHERS_AFTER_MS);
  loaded.set(name, Page);
}

/** One that fails is told of when it is opened. */
function loadAll() {
  return Promise.allSettled(Object.entries(IMPORTS).map(async ([name, load]) => loaded.set(name, await load())));
}

/** @param {View} view */
function nameOf({ stream, page }) {
  return stream ? "stream" : (page ?? "runs");
}

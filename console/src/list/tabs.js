// The tabs that lead from one list to another.

import { filtersOf, href } from "../address.js";
import { fill, h } from "../dom.js";

/** @import { PageName, View } from "../address.js" */

/** @type {[PageName | undefined, string][]} */
const PAGES = [
  [undefined, "Runs"],
  ["search", "Search"],
  ["usage", "Usage"],
  ["failures", "Failures"],
  ["streams", "Streams"],
];
const tabs = PAGES.map(([page, title]) => ({ page, title, link: h("a", {}, title) }));
const heading = h("h1", { class: "spoken" });
const nav = h("nav", { class: "pages", "aria-label": "Pages" }, ...tabs.map(({ link }) => link));

/** @type {import("../keys.js").Binding[]} */
export const PAGE_KEYS = tabs.map(({ title, link }, index) => [[String(index + 1)], title, () => link.click()]);

/**
 * The filters of runs go along to the pages that take them.
 * @param {import("../shell.js").Shell} shell
 * @param {View} view
 */
export function showPages(shell, view) {
  for (const { page, title, link } of tabs) {
    link.href = href({ page, ...(page !== "streams" && filtersOf(view)) });
    link.ariaCurrent = page === view.page ? "page" : null;
    if (page !== view.page) continue;
    fill(heading, title);
    document.title = `${title} · Tailspool`;
  }
  if (!shell.heading.contains(nav)) shell.heading.replaceChildren(heading, nav);
  shell.pointHome(href(view));
}

// The view's filters as the server takes them. The screen, the count and a download all go by these.

import { grepOf } from "../text/matcher.js";

/** @import { Query } from "../../../clients/typescript/src/index.js" */
/** @import { View } from "../address.js" */
/** @typedef {Query & {not_before?: string, visible?: boolean}} Filter */

/**
 * Those that are set, whether or not they are suspended.
 * @param {View} view
 * @returns {Filter}
 */
export function filterOf(view) {
  const { level, source, since, until } = view;
  return { ...searchOf(view), level, source, not_before: since, until };
}

/**
 * @param {View} view
 * @returns {Filter}
 */
export function filterInForce(view) {
  return view.context ? {} : filterOf(view);
}

/** @param {Filter} filter */
export function isNarrowing({ grep, level, source, not_before, until }) {
  return Boolean(grep || level || source?.length || not_before || until);
}

/** @param {View} view */
function searchOf(view) {
  const grep = grepOf(view);
  return grep ? { grep, visible: true } : {};
}

// Where this tab left each list, and which list it showed last. Both outlast a reload.

import { rememberInTab, tabSetting } from "../settings.js";

/**
 * @typedef {object} Place
 * @property {string} address Of the list, with its filters.
 * @property {number} index Of the row on top.
 * @property {number} offset How many pixels of it are out of sight.
 * @property {string} [top] That row's key.
 * @property {string} [current] The key of the row that had the focus.
 */

/**
 * @param {string} list
 * @param {Place} place
 */
export function keepPlace(list, place) {
  rememberInTab(`place:${list}`, JSON.stringify(place));
}

/**
 * @param {string} list
 * @param {string} address
 * @returns {Place | undefined}
 */
export function keptPlace(list, address) {
  const place = JSON.parse(tabSetting(`place:${list}`) || "{}");
  return place.address === address ? place : undefined;
}

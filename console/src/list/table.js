// A long list that changes while it is read. Its rows have one height, and only those in sight have elements.
//
// What the reader looks at does not move. Under the pointer the order is held, and new rows wait behind a button.
// Elsewhere a list that is scrolled keeps its rows where they are.

import { currentView, href } from "../address.js";
import { arrange, fill, h, icon } from "../dom.js";
import { grouped } from "../format.js";
import { keepPlace, keptPlace } from "./place.js";

/** @import { Child } from "../dom.js" */

/**
 * @template T
 * @typedef {object} Layout
 * @property {string} name
 * @property {string} className
 * @property {HTMLElement[]} headers
 * @property {(item: T) => string} keyOf
 * @property {(item: T) => Child[][]} cellsOf The link of class `name` among them opens the row.
 */

const SPARE_ROWS = 10;

/** @template T */
export class Table {
  /** Stands under the rows: why there are none, or that more are coming. */
  foot = h("div", { role: "status" });
  /** Hears that the reader has moved. */
  onScroll = () => {};
  #layout;
  /** @type {T[]} */
  #latest = [];
  /** @type {T[]} The same, unless the order is held. */
  #shown = [];
  /** @type {Set<T>} Shown only because the order is held. */
  #gone = new Set();
  #waiting = 0;
  #isPointedAt = false;
  #address = "";
  /** @type {import("./place.js").Place | undefined} To go back to, once its rows are there. */
  #place;
  /** @type {string | undefined} */
  #current;
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();
  #body = h("div", { class: "items", role: "rowgroup" });
  #table = h("div", { role: "table" });
  #scroller = h("div", { class: "list", tabindex: -1 }, this.#table, this.foot);
  #news = h("button", { class: "news", hidden: true });
  element = h("div", { class: "list-stage" }, this.#news, this.#scroller);

  /** @type {import("../keys.js").Binding[]} */
  bindings = [
    [["j", "ArrowDown"], "Next row", () => this.focus(this.#focused() + 1)],
    [["k", "ArrowUp"], "Previous row", () => this.focus(this.#focused() - 1)],
    [["g", "Home"], "First row", () => this.focus(0)],
    [["G", "End"], "Last row", () => this.focus(Infinity)],
  ];

  /**
   * @param {Layout<T>} layout
   * @param {AbortSignal} signal Aborted when the page is left.
   */
  constructor(layout, signal) {
    this.#layout = layout;
    this.#table.className = layout.className;
    this.#table.ariaLabel = layout.name;
    const head = h("div", { class: "item head", role: "row", "aria-rowindex": 1 }, ...layout.headers);
    this.#table.append(head, this.#body);
    this.#scroller.addEventListener("scroll", () => {
      this.#draw();
      this.onScroll();
    });
    this.#body.addEventListener("focusin", () => (this.#current = this.#keyAt(this.#focused())));
    // The link covers its row, but for the parts that have a tooltip.
    this.#body.addEventListener("click", ({ target }) => {
      const link = target instanceof Element && !target.closest("a") && target.closest(".item")?.querySelector(".name");
      if (!(link instanceof HTMLElement) || getSelection()?.isCollapsed === false) return;
      link.focus({ preventScroll: true });
      link.click();
    });
    // A pointer that rests where the list appears, as after Back, enters it without moving.
    for (const type of /** @type {const} */ (["pointerenter", "pointermove"]))
      this.element.addEventListener(type, ({ pointerType }) => (this.#isPointedAt = pointerType !== "touch"));
    this.element.addEventListener("pointerleave", () => {
      this.#isPointedAt = false;
      this.show(this.#latest);
    });
    this.#news.addEventListener("click", () => {
      this.#scroller.scrollTop = 0;
      this.#put(this.#latest);
      this.focus(0);
    });
    addEventListener("resize", () => this.#draw(), { signal });
    addEventListener("pagehide", () => this.#keepPlace(), { signal });
    signal.addEventListener("abort", () => this.#keepPlace());
  }

  /** How many items it takes to fill what is in sight, or will be when the place is gone back to. */
  get needed() {
    const top = this.#place?.index ?? this.#topIndex + this.#waiting;
    return top + Math.ceil(this.#scroller.clientHeight / this.#rowHeight);
  }

  /** Empties it for the view that the address names. The first goes back to where the list was left. */
  restart() {
    const address = href(currentView());
    this.#place = this.#address ? undefined : keptPlace(this.#layout.className, address);
    this.#address = address;
    this.#current = undefined;
    this.#scroller.scrollTop = 0;
    this.#latest = [];
    this.#put([]);
  }

  /**
   * @param {T[]} items
   * @param {boolean} [isPart] Of a first load, which is still going on.
   */
  show(items, isPart = false) {
    const wasPart = this.#table.ariaBusy === "true";
    this.#table.ariaBusy = String(isPart);
    this.#latest = items;
    if (this.#isPointedAt && !isPart && !wasPart) this.#hold();
    else this.#put(items);
    if (this.#place && !isPart) this.#goBack(this.#place);
  }

  /**
   * Without repeats, each in its first place.
   * @param {T[]} items
   */
  distinct(items) {
    return [...new Map(items.map((item) => [this.#layout.keyOf(item), item])).values()];
  }

  takeFocus() {
    this.#scroller.focus();
  }

  openFirst() {
    this.#body.querySelector("a")?.click();
  }

  /** @param {number} wanted */
  focus(wanted) {
    const index = Math.max(0, Math.min(wanted, this.#shown.length - 1));
    const [height, { scrollTop, clientHeight }] = [this.#rowHeight, this.#scroller];
    const lowest = this.#body.offsetTop + (index + 1) * height - clientHeight;
    this.#scroller.scrollTop = Math.min(index * height, Math.max(scrollTop, lowest));
    this.#draw();
    this.#focusRow(this.#keyAt(index));
  }

  get #rowHeight() {
    return parseFloat(getComputedStyle(this.#body).getPropertyValue("--row"));
  }

  get #topIndex() {
    return Math.floor(this.#scroller.scrollTop / this.#rowHeight);
  }

  /** @param {number} index */
  #keyAt(index) {
    const item = this.#shown[index];
    return item && this.#layout.keyOf(item);
  }

  #focused() {
    return Number(document.activeElement?.closest(".item")?.ariaRowIndex ?? 1) - 2;
  }

  /** @param {string} [key] */
  #focusRow(key = "") {
    const link = this.#rows.get(key)?.querySelector(".name");
    if (link instanceof HTMLElement) link.focus({ preventScroll: true });
  }

  /** @param {T[]} items */
  #put(items) {
    const { scrollTop } = this.#scroller;
    const shift = scrollTop > 0 ? this.#shiftIn(items) : 0;
    this.#shown = items;
    this.#gone.clear();
    this.#waiting = 0;
    this.#body.style.height = `${items.length * this.#rowHeight}px`;
    if (shift !== 0) this.#scroller.scrollTop = scrollTop + shift * this.#rowHeight;
    this.#draw();
  }

  /**
   * By how many places the rows in sight move. The median, since one of them may have jumped to the top.
   * @param {T[]} items
   */
  #shiftIn(items) {
    const { keyOf } = this.#layout;
    const top = this.#topIndex;
    const inSight = this.#shown.slice(top, top + Math.ceil(this.#scroller.clientHeight / this.#rowHeight));
    const before = new Map(inSight.map((item, nth) => [keyOf(item), top + nth]));
    const shifts = items.map((item, index) => index - (before.get(keyOf(item)) ?? NaN)).filter(Number.isFinite);
    return shifts.sort((a, b) => a - b)[shifts.length >> 1] ?? 0;
  }

  /** Rows change in their places, and only those that come after them all are added. */
  #hold() {
    const { keyOf } = this.#layout;
    const fresh = new Map(this.#latest.map((item) => [keyOf(item), item]));
    const known = new Set(this.#shown.map(keyOf));
    const end = this.#latest.findLastIndex((item) => known.has(keyOf(item))) + 1;
    const held = this.#shown.map((item) => fresh.get(keyOf(item)) ?? item);
    this.#gone = new Set(held.filter((item) => !fresh.has(keyOf(item))));
    this.#waiting = end - (held.length - this.#gone.size);
    this.#shown = [...held, ...this.#latest.slice(end)];
    this.#draw();
  }

  #keepPlace() {
    if (this.#place) return;
    const index = this.#topIndex;
    const offset = this.#scroller.scrollTop - index * this.#rowHeight;
    const top = this.#scroller.scrollTop > 0 ? this.#keyAt(index) : undefined;
    keepPlace(this.#layout.className, { address: this.#address, index, offset, top, current: this.#current });
  }

  /** @param {import("./place.js").Place} place */
  #goBack({ index, offset, top, current }) {
    this.#place = undefined;
    const found = this.#shown.findIndex((item) => this.#layout.keyOf(item) === top);
    this.#scroller.scrollTop = (found < 0 ? index : found) * this.#rowHeight + offset;
    this.#draw();
    this.#focusRow(current);
  }

  #draw() {
    const { keyOf, cellsOf } = this.#layout;
    const height = this.#rowHeight;
    this.#body.style.height = `${this.#shown.length * height}px`;
    const first = Math.max(0, this.#topIndex - SPARE_ROWS);
    const count = Math.ceil(this.#scroller.clientHeight / height) + 2 * SPARE_ROWS;
    this.#body.style.paddingTop = `${first * height}px`;
    const hadFocus = this.#body.contains(document.activeElement);
    const rows = this.#shown.slice(first, first + count).map((item, nth) => {
      const cells = cellsOf(item);
      const cell = () => h("div", { role: "cell" });
      const row = this.#rows.get(keyOf(item)) ?? h("div", { class: "item", role: "row" }, ...cells.map(cell));
      cells.forEach((content, column) => fill(row.children[column] ?? row, ...content));
      row.ariaRowIndex = String(first + nth + 2);
      row.classList.toggle("gone", this.#gone.has(item));
      return /** @type {const} */ ([keyOf(item), row]);
    });
    this.#rows = new Map(rows);
    arrange(this.#body, [...this.#rows.values()]);
    this.#table.ariaRowCount = String(this.#shown.length + 1);
    this.#table.classList.toggle("empty", this.#shown.length === 0);
    this.#news.hidden = this.#waiting === 0;
    fill(this.#news, icon("up"), `${grouped(this.#waiting)} new`);
    // A row that has moved, or whose link has changed, has lost the focus.
    if (hadFocus && !this.#body.contains(document.activeElement)) this.#focusRow(this.#current);
  }
}

/** @param {string[]} names */
export function headers(...names) {
  return names.map((name) => h("div", { role: "columnheader" }, name));
}

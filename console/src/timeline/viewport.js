// The scrolled area. It tells the reader's scrolling from ours, and keeps rows in place while others come and go.

import { h } from "../dom.js";

/** @import { Row, Rows } from "./rows.js" */

const AT_END_PX = 4;

export class Viewport {
  element = h("div", { class: "timeline", tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Timeline" });
  #rows;
  #onMove;
  #expectedTop = 0;

  /**
   * @param {Rows} rows
   * @param {(isUp: boolean) => void} onMove The reader has scrolled, or is about to.
   */
  constructor(rows, onMove) {
    this.#rows = rows;
    this.#onMove = onMove;
    let touchY = 0;
    // In a flood we may have scrolled down again before a scroll event tells of the reader's going up.
    const goesUp = () => this.element.scrollTop > 0 && onMove(true);
    const passive = { passive: true };
    this.element.addEventListener("scroll", () => this.notice());
    this.element.addEventListener("wheel", ({ deltaX, deltaY }) => deltaY < -Math.abs(deltaX) && goesUp(), passive);
    const heightOf = (/** @type {TouchEvent} */ { touches }) => touches[0]?.clientY ?? 0;
    this.element.addEventListener("touchstart", (event) => (touchY = heightOf(event)), passive);
    this.element.addEventListener("touchmove", (event) => heightOf(event) > touchY + 8 && goesUp(), passive);
    this.element.addEventListener("keydown", ({ key }) => key === "PageUp" && goesUp());
  }

  get top() {
    return this.element.scrollTop;
  }

  get height() {
    return this.element.clientHeight;
  }

  /** How much lies below what is in sight. */
  get below() {
    return this.element.scrollHeight - this.top - this.height;
  }

  get isAtEnd() {
    return this.below <= AT_END_PX;
  }

  /** Looks whether the reader has scrolled. An area that shrinks pulls the top up too, but stays at its end. */
  notice() {
    const moved = this.top - this.#expectedTop;
    if (Math.abs(moved) < 1) return;
    this.#expectedTop = this.top;
    if (moved > 0 || !this.isAtEnd) this.#onMove(moved < 0);
  }

  /** @param {number} top */
  scrollTo(top) {
    if (Math.abs(top - this.top) >= 1) this.element.scrollTop = top;
    this.#expectedTop = this.top;
  }

  inSight() {
    const [first, last] = [this.#rows.indexAt(this.top + 2), this.#rows.indexAt(this.top + this.height - 2)];
    return this.#rows.all.slice(first, last + 1);
  }

  /** @param {() => void} change After it, the first row in sight that is still there has not moved. */
  holding(change) {
    const anchors = this.inSight().map((row) => ({ key: row.line.key, offset: row.element.offsetTop - this.top }));
    change();
    for (const { key, offset } of anchors) {
      const row = this.#rows.all.find(({ line }) => line.key === key);
      if (row) return this.scrollTo(row.element.offsetTop - offset);
    }
    this.scrollTo(this.top);
  }

  /** @param {Row} row */
  reveal({ element }) {
    const lowest = element.offsetTop + element.offsetHeight + 24 - this.height;
    this.scrollTo(Math.min(element.offsetTop - 24, Math.max(this.top, lowest)));
  }
}

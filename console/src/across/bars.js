// The chart of usage. Each bar is a link to its runs, and so is each part of it. The arrows move among the bars.

import { fill, h } from "../dom.js";

/** @import { Bar, Calendar } from "./series.js" */

/**
 * @typedef {object} Drawing
 * @property {Bar[]} bars
 * @property {Calendar} calendar
 * @property {string[]} names Of the series.
 * @property {(value: number) => string} words
 * @property {(value: number) => string} tickWords
 * @property {(bar: Bar, series?: number) => string | undefined} addressOf
 */

const [VALUE_TICKS, TIME_TICKS] = [4, 8];
/** @type {Intl.DateTimeFormatOptions} */
const DAY = { month: "short", day: "numeric" };
/** @type {Intl.DateTimeFormatOptions} */
const HOUR = { hour: "2-digit", minute: "2-digit" };

export class BarChart {
  #scale = h("div", { class: "usage-scale", "aria-hidden": "true" });
  #bars = h("div", { class: "usage-bars", role: "group" });
  #times = h("div", { class: "usage-times", "aria-hidden": "true" });
  #tip = h("div", { class: "usage-tip", hidden: true, "aria-hidden": "true" });
  element = h("div", { class: "usage-chart" }, this.#scale, this.#bars, this.#times, this.#tip);

  constructor() {
    for (const type of ["pointerleave", "focusout"]) this.#bars.addEventListener(type, () => (this.#tip.hidden = true));
    this.#bars.addEventListener("keydown", (event) => this.#press(event));
  }

  /**
   * @param {string} name
   * @param {Drawing} drawing
   */
  show(name, drawing) {
    const { bars, calendar, tickWords } = drawing;
    const tick = roundUp(Math.max(...bars.map(({ total }) => total)) / VALUE_TICKS);
    const ticks = Array.from({ length: VALUE_TICKS + 1 }, (_, nth) => (VALUE_TICKS - nth) * tick);
    fill(this.#scale, ...ticks.map((value) => h("div", {}, h("span", {}, tickWords(value)))));

    const focused = this.#links().findIndex((link) => link === document.activeElement);
    this.#bars.ariaLabel = name;
    this.#bars.replaceChildren(...bars.map((bar) => this.#column(bar, VALUE_TICKS * tick, drawing)));
    this.#tip.hidden = true;
    const stop = this.#links().at(focused);
    if (stop) stop.tabIndex = 0;
    if (focused >= 0) stop?.focus();

    const every = Math.ceil(bars.length / TIME_TICKS);
    const labels = bars.map(({ since }, index) => {
      // One at the very end would stick out.
      if (index % every !== 0 || index + every / 2 > bars.length) return h("div");
      const hour = calendar.step === "hour" ? ` ${calendar.format(since, HOUR)}` : "";
      const isOnPhones = (index / every) % 3 === 0;
      return h("div", {}, h("span", { class: isOnPhones ? undefined : "wide" }, calendar.format(since, DAY) + hour));
    });
    fill(this.#times, ...labels);
  }

  #links() {
    return [...this.#bars.querySelectorAll("a")].filter((link) => link.classList.contains("whole"));
  }

  /**
   * @param {Bar} bar
   * @param {number} top
   * @param {Drawing} drawing
   */
  #column(bar, top, { calendar, names, words, addressOf }) {
    if (bar.total === 0) return h("div");
    const title = titleOf(bar, calendar);
    const shares = bar.values.flatMap((value, series) => (value > 0 ? [{ value, series, name: names[series] }] : []));
    const spoken = `${title}: ${words(bar.total)}; ${shares.map(({ name, value }) => `${name} ${words(value)}`).join(", ")}`;
    const parts = shares.map(({ value, series }) => {
      const address = addressOf(bar, series) ?? addressOf(bar);
      const part = h("a", { class: `series-${series}`, href: address, tabindex: -1, "aria-hidden": "true" });
      part.style.height = `${(100 * value) / top}%`;
      return part;
    });
    const whole = h("a", { class: "whole", href: addressOf(bar), tabindex: -1, "aria-label": spoken });
    const column = h("div", {}, whole, ...parts);
    const tell = () => {
      const lines = shares.toReversed().map(({ name, value, series }) => {
        return h("p", {}, h("span", { class: `swatch series-${series}` }), h("span", {}, name), words(value));
      });
      fill(this.#tip, h("p", {}, h("strong", {}, title), h("strong", {}, words(bar.total))), ...lines);
      this.#placeTip(column);
    };
    for (const type of ["pointerenter", "focusin"]) column.addEventListener(type, tell);
    return column;
  }

  /**
   * Beside the bar, on the side that has more room.
   * @param {HTMLElement} column
   */
  #placeTip(column) {
    this.#tip.hidden = false;
    const [chart, { left, right }] = [this.element.getBoundingClientRect(), column.getBoundingClientRect()];
    const width = this.#tip.offsetWidth;
    const wanted = left - chart.left > chart.right - right ? left - width - 6 : right + 6;
    this.#tip.style.left = `${Math.max(0, Math.min(wanted - chart.left, chart.width - width))}px`;
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const links = this.#links();
    const from = links.findIndex((link) => link === event.target);
    const next = links[Math.max(0, Math.min(from + step, links.length - 1))];
    for (const link of links) link.tabIndex = link === next ? 0 : -1;
    next?.focus();
  }
}

/**
 * @param {Bar} bar
 * @param {Calendar} calendar
 */
function titleOf({ since }, calendar) {
  const day = calendar.format(since, { ...DAY, year: "numeric" });
  if (calendar.step === "hour") return `${day}, ${calendar.format(since, HOUR)}`;
  return calendar.step === "week" ? `Week of ${day}` : day;
}

/**
 * To a figure that reads well on a scale.
 * @param {number} value
 */
function roundUp(value) {
  if (!(value > 0)) return 1;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8].find((factor) => factor * power >= value) ?? 10);
}

// The picture of a run: volume over time by level, with restarts, gaps and the part that is in sight.

import { NO_POSITION, go } from "../address.js";
import { fill, h, icon, svg } from "../dom.js";
import { clock, counted, duration, grouped, moment } from "../format.js";

/** @import { Bucket, Histogram } from "./histogram.js" */

/** From the bottom up, so that errors share a baseline. */
const LAYERS = /** @type {const} */ (["error", "warn", "info", "withheld", "debug", "trace"]);
/** Of 100: one error among a million lines is still seen. */
const LEAST_HEIGHT = 5;
const TICKS = 5;

export class Chart {
  /** @type {Histogram | undefined} */
  #histogram;
  #bars = svg("svg", { preserveAspectRatio: "none", "aria-hidden": "true" });
  #sight = h("div", { class: "sight", hidden: true });
  #pick = h("div", { class: "pick", hidden: true });
  #tip = h("div", { class: "tip", hidden: true });
  #flags = h("div", { class: "flags" });
  #axis = h("div", { class: "axis", "aria-hidden": "true" });
  #plot = h("div", { class: "plot", role: "slider", tabindex: 0, "aria-label": "Volume over time" });
  #refusal = h("p", { class: "refusal", role: "status" });
  #unzoom = h("button", { class: "unzoom", hidden: true }, icon("close"), "Whole run");
  /** The bucket that is pointed at, and that where a drag began. */
  #index = 0;
  /** @type {number | undefined} */
  #anchor;
  element = h("section", { class: "chart", "aria-label": "The run" });

  constructor() {
    const plot = this.#plot;
    plot.append(this.#bars, this.#sight, this.#pick);
    this.element.append(plot, this.#flags, this.#axis, this.#refusal, this.#tip, this.#unzoom);
    /** @param {PointerEvent} event */
    const point = ({ clientX }) => {
      const { left, width } = plot.getBoundingClientRect();
      this.#point(Math.floor(((clientX - left) / width) * this.#buckets.length));
    };
    plot.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      plot.setPointerCapture(event.pointerId);
      point(event);
      this.#anchor = this.#index;
    });
    plot.addEventListener("pointermove", point);
    plot.addEventListener("pointerup", () => this.#anchor !== undefined && this.#choose());
    plot.addEventListener("focus", () => plot.matches(":focus-visible") && this.#point(this.#index));
    for (const type of ["pointerleave", "pointercancel", "blur"]) plot.addEventListener(type, () => this.#rest());
    plot.addEventListener("keydown", (event) => this.#press(event));
    this.#unzoom.addEventListener("click", () => {
      plot.focus();
      go({ since: undefined, until: undefined });
    });
  }

  get #buckets() {
    return this.#histogram?.buckets ?? [];
  }

  /**
   * @param {Histogram | undefined} histogram
   * @param {boolean} isZoomed
   */
  show(histogram, isZoomed) {
    this.#histogram = histogram;
    this.#unzoom.hidden = !isZoomed;
    const buckets = this.#buckets;
    const totals = buckets.map((bucket) => LAYERS.reduce((total, layer) => total + (bucket[layer] ?? 0), 0));
    const most = Math.max(1, ...totals);
    const tops = buckets.map(() => 0);
    const paths = LAYERS.map((layer) => {
      const bars = buckets.map(({ [layer]: count }, index) => {
        if (!count) return "";
        const height = Math.max(LEAST_HEIGHT, (90 * count) / most);
        tops[index] = (tops[index] ?? 0) + height;
        return `M${index + 0.08} ${(100 - tops[index]).toFixed(1)}h.84v${height.toFixed(1)}h-.84z`;
      });
      return svg("path", { class: layer, d: bars.join("") });
    });
    this.#bars.setAttribute("viewBox", `0 0 ${buckets.length || 1} 100`);
    fill(this.#bars, ...paths);
    fill(this.#flags, ...buckets.flatMap((bucket, index) => this.#flagsOf(bucket, index)));
    const ticks = histogram
      ? Array.from({ length: TICKS }, (_, nth) => this.#timeAt((nth * buckets.length) / (TICKS - 1)))
      : [];
    const isBrief = this.#timeAt(buckets.length) - this.#timeAt(0) < 10_000;
    const words = ticks.map(clock).map(({ day, second, fraction }, nth, all) => {
      // A phone shows only the two ends.
      const before = all[nth === TICKS - 1 ? 0 : nth - 1];
      return `${day === before?.day ? "" : `${day} `}${second}${isBrief ? fraction : ""}`;
    });
    fill(this.#axis, ...words.map((word, nth) => h("span", {}, !words[nth - 1]?.endsWith(word) && word)));
    this.#plot.ariaValueMax = String(Math.max(0, buckets.length - 1));
    this.#plot.ariaValueNow = String(this.#index);
  }

  /** @param {string} why */
  refuse(why) {
    fill(this.#refusal, why);
  }

  /**
   * @param {string} [first] The times of the lines in sight.
   * @param {string} [last]
   */
  showSight(first = "", last = "") {
    const [start, end] = [this.#timeAt(0), this.#timeAt(this.#buckets.length)];
    const [from = NaN, to = NaN] = [first, last].map((time) => (Date.parse(time) - start) / Math.max(1, end - start));
    this.#sight.hidden = !(to >= 0 && from <= 1);
    span(this.#sight, Math.max(0, from), Math.min(1, to));
  }

  /**
   * @param {Bucket} bucket
   * @param {number} index
   */
  #flagsOf({ restarts, restart_seq, gaps, gap_seq }, index) {
    /** @param {string} kind @param {number} count @param {number} [line] */
    const flag = (kind, count, line) => {
      const name = `${counted(count, kind)} at ${moment(this.#timeAt(index))}`;
      const attributes = { class: `flag ${kind}`, title: name, "aria-label": name, tabindex: -1, "data-line": line };
      const button = h("button", { ...attributes, click: () => go({ ...NO_POSITION, line }) });
      button.style.left = `${(100 * (index + 0.5)) / this.#buckets.length}%`;
      return button;
    };
    return [restarts ? flag("restart", restarts, restart_seq) : null, gaps ? flag("gap", gaps, gap_seq) : null];
  }

  /** @param {number} index */
  #timeAt(index) {
    const [since, until] = [Date.parse(this.#histogram?.since ?? ""), Date.parse(this.#histogram?.until ?? "")];
    return since + ((until - since) * index) / this.#buckets.length;
  }

  /** @returns {[first: number, end: number]} */
  get #picked() {
    const anchor = this.#anchor ?? this.#index;
    return [Math.min(anchor, this.#index), Math.max(anchor, this.#index) + 1];
  }

  /** @param {number} index */
  #point(index) {
    const count = this.#buckets.length;
    if (count === 0) return;
    this.#index = Math.max(0, Math.min(index, count - 1));
    const [first, end] = this.#picked;
    const picked = this.#buckets.slice(first, end);
    const sumOf = (/** @type {keyof Bucket} */ key) => picked.reduce((sum, bucket) => sum + (bucket[key] ?? 0), 0);
    const parts = [
      ...LAYERS.filter(sumOf).map((layer) => h("span", { class: layer }, ` ${grouped(sumOf(layer))} ${layer}`)),
      sumOf("restarts") > 0 && h("span", { class: "restart" }, ` ${counted(sumOf("restarts"), "restart")}`),
      sumOf("gaps") > 0 && h("span", { class: "gap" }, ` ${counted(sumOf("gaps"), "gap")}`),
    ];
    const when = `${moment(this.#timeAt(first))} +${duration(this.#timeAt(end) - this.#timeAt(first))}`;
    fill(this.#tip, h("strong", {}, when), ...parts);
    this.#tip.hidden = this.#pick.hidden = false;
    span(this.#pick, first / count, end / count);
    const share = (100 * (this.#index + 0.5)) / count;
    Object.assign(this.#tip.style, { left: `${share}%`, translate: `-${share}%` });
    this.#plot.ariaValueNow = String(this.#index);
    this.#plot.ariaValueText = this.#tip.textContent;
  }

  #rest() {
    this.#anchor = undefined;
    this.#tip.hidden = this.#pick.hidden = true;
  }

  /** One bucket is gone to. Several become the stretch that is shown. */
  #choose() {
    const [first, end] = this.#picked;
    this.#rest();
    const buckets = this.#buckets;
    const bucket = buckets.slice(first).find(({ seq }) => seq) ?? buckets.findLast(({ seq }) => seq);
    if (!bucket) return;
    const [since, until] = [Math.floor(this.#timeAt(first)), Math.ceil(this.#timeAt(end)) + 1];
    const zoom = end - first > 1 && { since: new Date(since).toJSON(), until: new Date(until).toJSON() };
    go({ ...NO_POSITION, line: bucket.seq, ...(zoom && { ...zoom, context: false }) });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -1000, End: 1000 }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    if (!step) return this.#choose();
    this.#anchor = event.shiftKey ? (this.#anchor ?? this.#index) : undefined;
    this.#point(this.#index + step);
  }
}

/**
 * @param {HTMLElement} element
 * @param {number} from
 * @param {number} to
 */
function span(element, from, to) {
  Object.assign(element.style, { left: `${100 * from}%`, width: `${100 * Math.max(0, to - from)}%` });
}

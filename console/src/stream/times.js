// The menu of times: one to go to, and a stretch to show.

import { NO_POSITION, go } from "../address.js";
import { h, icon, menu } from "../dom.js";
import { clock, moment, parseTime } from "../format.js";

/** @typedef {{since?: string, until?: string, inSight?: string}} Bearings The run's span, and the reader's place. */

const DAY_MS = 86_400_000;
const FORMS = "Write 10:15, 2026-03-04 10:15:02, or 15m for 15 minutes ago.";

/**
 * A time of day is that within the run, or nearest to it. Of several, it is the nearest to the reader.
 * @param {string} text
 * @param {Bearings} bearings
 */
export function timeInRun(text, { since, until, inSight }) {
  const place = Date.parse(inSight ?? until ?? "") || Date.now();
  const [start, end] = [since ? Date.parse(since) : place, until ? Date.parse(until) : place];
  const days = [place, place - DAY_MS, place + DAY_MS, start, end];
  const times = days.flatMap((day) => parseTime(text, day) ?? []);
  const outside = (/** @type {string} */ time) => Math.max(0, start - Date.parse(time), Date.parse(time) - end);
  const distance = (/** @type {string} */ time) => Math.abs(Date.parse(time) - place);
  return times.sort((a, b) => outside(a) - outside(b) || distance(a) - distance(b))[0];
}

export class TimeMenu {
  #time = h("input", { placeholder: "10:15, 2026-03-04 10:15 or 15m", "aria-label": "Time", size: 30 });
  #from = h("input", { placeholder: "From", "aria-label": "From" });
  #to = h("input", { placeholder: "To", "aria-label": "To" });
  #refusal = h("p", { class: "refusal", role: "alert" });
  #bearings;
  #leave;

  /**
   * @param {() => Bearings} bearings
   * @param {() => void} leave
   */
  constructor(bearings, leave) {
    this.#bearings = bearings;
    this.#leave = leave;
    /** @param {() => void} act @param {...import("../dom.js").Child} controls */
    const form = (act, ...controls) =>
      h("form", { class: "cluster", submit: (event) => (event.preventDefault(), act()) }, ...controls);
    this.element = menu(
      "Times",
      [icon("clock")],
      h("p", { class: "dim" }, "Go to a time"),
      form(() => this.#goTo(), this.#time, h("button", {}, "Go")),
      h("p", { class: "dim" }, "Show only a time range"),
      form(() => this.#narrow(), this.#from, this.#to, h("button", {}, "Show")),
      this.#refusal,
    );
    this.element.classList.add("times");
    this.element.addEventListener("toggle", () => this.element.open && this.#time.focus());
  }

  /** @param {import("../address.js").View} view */
  show({ since, until }) {
    const written = (/** @type {string | undefined} */ time) =>
      time ? moment(time) + clock(time).fraction.replace(".000", "") : "";
    this.element.classList.toggle("set", Boolean(since || until));
    if (this.element.open) return;
    this.#from.value = written(since);
    this.#to.value = written(until);
  }

  open() {
    this.element.open = true;
    this.#time.focus();
  }

  #goTo() {
    const time = timeInRun(this.#time.value, this.#bearings());
    if (time) this.#go({ time });
    else this.#refusal.textContent = FORMS;
  }

  #narrow() {
    const [from, to] = [this.#from.value.trim(), this.#to.value.trim()];
    const since = timeInRun(from, this.#bearings());
    // A time of day that ends a stretch is the first after its start.
    const dayAfter = since && { since, until: new Date(Date.parse(since) + DAY_MS).toJSON(), inSight: since };
    const until = timeInRun(to, dayAfter || this.#bearings());
    if ((from && !since) || (to && !until)) this.#refusal.textContent = FORMS;
    else if (since && until && since >= until) this.#refusal.textContent = "The range must end after it starts.";
    else this.#go({ since, until, time: since, context: false });
  }

  /** @param {import("../address.js").View} changes */
  #go(changes) {
    this.#refusal.textContent = "";
    this.element.open = false;
    go({ ...NO_POSITION, ...changes });
    this.#leave();
  }
}

// The controls that choose runs. They change the address, and show what it says.

import { currentView, go } from "../address.js";
import { checkbox, fill, h, icon, menu } from "../dom.js";
import { DAY_MS, moment, parseTime } from "../format.js";
import { inert } from "../text/controls.js";

/** @import { Outcome, Run, RunsQuery } from "../../../clients/typescript/src/index.js" */
/** @import { View } from "../address.js" */

const PERIODS = new Map([
  ["", "Any time"],
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
]);
const OUTCOMES = ["running", "succeeded", "failed", "gave_up", "timed_out", "interrupted", "stopped"];
/** The agents and labels of so many of the latest runs are offered. Others can be typed. */
const RUNS_SAMPLED = 500;
const MAX_CHOICES = 100;

/**
 * @param {View} view
 * @returns {RunsQuery}
 */
export function queryOf({ last, since, until, outcome, failed, agent, label = [], file, model, repo, failure }) {
  const labels = Object.fromEntries(label.map((pair) => pair.split(/=(.*)/s, 2)));
  const outcomes = /** @type {Outcome[]} */ (outcome);
  const rest = { until, file, model, repo, failure };
  return { since: last ?? since, outcomes, failed: failed || undefined, agents: agent, labels, ...rest };
}

/**
 * The labels that people gave, as `KEY=VALUE`.
 * @param {Run} run
 */
export function ownLabels({ labels }) {
  const pairs = Object.entries(labels).filter(([key]) => !key.startsWith("tailspool."));
  return pairs.map((pair) => pair.join("="));
}

/**
 * A run has one value for a key, so another value takes its place.
 * @param {string[]} labels
 * @param {string} added
 */
export function withLabel(labels, added) {
  const key = added.slice(0, added.indexOf("=") + 1);
  return [...labels.filter((label) => !label.startsWith(key)), added];
}

/** @param {import("../main.js").Context} context */
export async function latestRuns({ server, signal }) {
  // The suggestions can be done without, and the page's own question tells of what is wrong.
  const page = await server.client.runs({ limit: RUNS_SAMPLED, signal }).catch(() => undefined);
  return page?.runs ?? [];
}

/** A menu whose face says what is chosen, and whose panel is made when it opens. */
class FilterMenu {
  #name;
  #face = h("span");
  #panel = h("div", { class: "filter-panel" });

  /**
   * @param {string} name
   * @param {(close: () => void) => import("../dom.js").Child[]} content
   */
  constructor(name, content) {
    this.#name = name;
    const element = menu(name, [this.#face, icon("down")], this.#panel);
    const close = () => {
      element.open = false;
      element.querySelector("summary")?.focus();
    };
    element.addEventListener("toggle", () => {
      if (element.open) fill(this.#panel, ...content(close));
      else fill(this.#panel);
    });
    this.element = element;
  }

  /** @param {(string | false | undefined)[]} chosen */
  show(chosen) {
    const words = inert(chosen.filter(Boolean).join(", "));
    this.#face.textContent = words || this.#name;
    this.element.classList.toggle("set", words !== "");
    const name = words ? `${this.#name}: ${words}` : this.#name;
    for (const key of ["aria-label", "title"]) this.element.querySelector("summary")?.setAttribute(key, name);
  }
}

export class Filters {
  #context;
  #time = new FilterMenu("Time", timeChoices);
  #outcome = new FilterMenu("Outcome", outcomeChoices);
  #agent = new FilterMenu("Agent", () => this.#choices("agent", "Another agent", (run) => [run.agent ?? ""]));
  #label = new FilterMenu("Label", () => this.#choices("label", "key=value", ownLabels));
  #file = new FilterMenu("File", fileForm);
  /** For the filters that other pages lead to. */
  #chips = h("div", { class: "chips" });
  elements = [
    ...[this.#time, this.#outcome, this.#agent, this.#label, this.#file].map((it) => it.element),
    this.#chips,
  ];

  /** @param {import("../main.js").Context} context */
  constructor(context) {
    this.#context = context;
  }

  /** @param {View} view */
  show({ last, since, until, outcome = [], failed, agent = [], label = [], file, model, repo, failure }) {
    const brief = (/** @type {string} */ time) => moment(time).replace(/ 00:00:00$|:00$/, "");
    const stretch = since && until ? `${brief(since)} to ${brief(until)}` : since && `Since ${brief(since)}`;
    this.#time.show([last ? (PERIODS.get(last) ?? `Last ${last}`) : stretch || (until && `Until ${brief(until)}`)]);
    this.#outcome.show([failed && "Any failure", ...outcome.map((own) => own.replace("_", " "))]);
    this.#agent.show(agent);
    this.#label.show(label);
    this.#file.show([file]);
    fill(
      this.#chips,
      model && chip("model", `Model: ${model}`),
      repo && chip("repo", `Repository: ${repo}`),
      failure && chip("failure", "One failure"),
    );
  }

  /**
   * @param {"agent" | "label"} key
   * @param {string} placeholder
   * @param {(run: Run) => string[]} valuesOf
   */
  #choices(key, placeholder, valuesOf) {
    const list = h("div", { class: "choices" });
    const chosen = () => currentView()[key] ?? [];
    /** @type {Set<string>} */
    const listed = new Set();
    /** @param {string} value @param {boolean} isOn */
    const choose = (value, isOn) => {
      const others = chosen().filter((own) => own !== value);
      go({ [key]: !isOn ? others : key === "label" ? withLabel(others, value) : [...others, value] });
      const values = [...listed];
      list.querySelectorAll("input").forEach((box, nth) => (box.checked = chosen().includes(values[nth] ?? "")));
    };
    /** @param {string[]} values */
    const offer = (values) => {
      for (const value of values) {
        if (!value || listed.has(value)) continue;
        listed.add(value);
        list.append(checkbox(inert(value), chosen().includes(value), (isOn) => choose(value, isOn)));
      }
    };
    offer(chosen());
    latestRuns(this.#context).then((runs) => offer(ranked(runs.flatMap(valuesOf)).slice(0, MAX_CHOICES)));
    const pattern = key === "label" ? "[^=]+=.*" : undefined;
    const input = h("input", {
      placeholder,
      "aria-label": `Another ${key}`,
      required: true,
      pattern,
      title: placeholder,
    });
    const form = formOf([input], () => {
      offer([input.value]);
      choose(input.value, true);
      input.value = "";
    });
    return [list, form];
  }
}

/**
 * In order, but a label's key with few values comes before one with many, such as a branch.
 * @param {string[]} values
 */
function ranked(values) {
  const distinct = [...new Set(values)].sort();
  const keyOf = (/** @type {string} */ value) => value.split("=")[0];
  /** @type {Map<unknown, number>} */
  const counts = new Map();
  for (const key of distinct.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  return distinct.sort((a, b) => (counts.get(keyOf(a)) ?? 0) - (counts.get(keyOf(b)) ?? 0));
}

/** @param {() => void} close */
function timeChoices(close) {
  const view = currentView();
  /** @param {View} changes */
  const choose = (changes) => {
    go({ last: undefined, since: undefined, until: undefined, ...changes });
    close();
  };
  const periods = [...PERIODS].map(([last, name]) =>
    h("button", { class: "entry", click: () => choose({ last }) }, name),
  );
  const field = (/** @type {string | undefined} */ time) => {
    return h("input", { value: time && moment(time), placeholder: "2026-03-04 10:15" });
  };
  const [from, to] = [field(view.since), field(view.until)];
  const refusal = h("p", { class: "refusal", role: "alert" });
  const fields = [h("label", {}, "From", from), h("label", {}, "Until", to), h("button", {}, "Apply"), refusal];
  const form = formOf(fields, () => {
    const since = from.value.trim() && pastTime(from.value);
    const until = to.value.trim() && (since ? timeAfter(to.value, since) : pastTime(to.value));
    if (since === undefined || until === undefined)
      fill(refusal, "Write 2026-03-04, 2026-03-04 10:15, or 3d for three days ago.");
    else if (since && until && since >= until) fill(refusal, "The start must be before the end.");
    else choose({ since, until });
  });
  return [...periods, h("hr"), form];
}

/**
 * In the morning, 23:00 is last night.
 * @param {string} text
 */
function pastTime(text) {
  const today = parseTime(text, Date.now());
  return today && Date.parse(today) > Date.now() ? parseTime(text, Date.now() - DAY_MS) : today;
}

/**
 * A time of day that ends a stretch is the first after its start.
 * @param {string} text
 * @param {string} start
 */
function timeAfter(text, start) {
  const sameDay = parseTime(text, start);
  return sameDay && sameDay <= start ? parseTime(text, Date.parse(start) + DAY_MS) : sameDay;
}

function outcomeChoices() {
  const { outcome = [], failed = false } = currentView();
  const each = OUTCOMES.map((name) => checkbox(name.replace("_", " "), outcome.includes(name), () => change(false)));
  const any = checkbox("Any failure", failed, change);
  // A run must pass both tests, so together they would surprise.
  function change(/** @type {boolean} */ isAnyFailure) {
    for (const label of isAnyFailure ? each : [any]) boxOf(label).checked = false;
    go({ failed: isAnyFailure, outcome: OUTCOMES.filter((_, nth) => each[nth] && boxOf(each[nth]).checked) });
  }
  return [any, h("hr"), ...each];
}

/** @param {HTMLLabelElement} label */
function boxOf(label) {
  return /** @type {HTMLInputElement} */ (label.control);
}

/** @param {() => void} close */
function fileForm(close) {
  const input = h("input", {
    type: "search",
    value: currentView().file,
    placeholder: "src/cart.rs",
    spellcheck: "false",
  });
  queueMicrotask(() => input.focus());
  const form = formOf([h("label", {}, "Runs that changed", input), h("button", {}, "Apply")], () => {
    go({ file: input.value.trim() });
    close();
  });
  return [form];
}

/**
 * @param {HTMLElement[]} fields
 * @param {() => void} act
 */
function formOf(fields, act) {
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    act();
  };
  return h("form", { submit }, ...fields);
}

/**
 * @param {"model" | "repo" | "failure"} key
 * @param {string} text
 */
function chip(key, text) {
  const attributes = { class: "set", title: inert(text), "aria-label": `Remove the filter ${inert(text)}` };
  return h(
    "button",
    { ...attributes, click: () => go({ [key]: undefined }) },
    h("span", {}, inert(text)),
    icon("close"),
  );
}

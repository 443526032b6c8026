// Cost and tokens: the totals, a chart over time, and a table of what they are split by. All lead to their runs.

import { currentView, filtersOf, go, href } from "../address.js";
import { fill, h, withChevron } from "../dom.js";
import { compact, roundDollars, grouped, timestamp } from "../format.js";
import { PAGE_KEYS } from "../list/tabs.js";
import { repeat } from "../pacing.js";
import { inert } from "../text/controls.js";
import { BarChart } from "./bars.js";
import { latestRuns, ownLabels, withLabel } from "./filters.js";
import { Frame, nothingFound } from "./frame.js";
import { MAX_BARS, MAX_SERIES, barsOf, tokensOf } from "./series.js";
import { readSpending } from "./spending.js";

/** @import { Spent, UsageKey, UsageRow } from "../../../clients/typescript/src/index.js" */
/** @import { View } from "../address.js" */
/** @import { Spending } from "./spending.js" */

const REFRESH_MS = 5000;
const MAX_LABEL_KEYS = 50;
const SPLITS = new Map([
  ["model", "Model"],
  ["agent", "Agent"],
  ["repo", "Repository"],
]);
const STEPS = { hour: "Hourly", day: "Daily", week: "Weekly" };
const TOKENS = /** @type {const} */ ([
  ["Input", "input_tokens"],
  ["Output", "output_tokens"],
  ["Cache read", "cache_read_tokens"],
  ["Cache write", "cache_write_tokens"],
]);
const MEASURES = {
  cost: {
    name: "Cost",
    of: (/** @type {Spent} */ spent) => spent.cost_usd ?? 0,
    words: roundDollars,
    tickWords: (/** @type {number} */ usd) => `$${usd >= 1000 ? grouped(usd) : Number(usd.toPrecision(3))}`,
  },
  tokens: { name: "Tokens", of: tokensOf, words: compact, tickWords: compact },
};

export class UsagePage {
  /** @type {import("../keys.js").Binding[]} */
  bindings = [[["/"], "Search", () => go({ page: "search" })], ...PAGE_KEYS];
  #context;
  #frame;
  #chart = new BarChart();
  #totals = h("dl", { class: "usage-totals" });
  #table = h("table", { class: "usage-table" });
  #split = h("select", { "aria-label": "Split by", change: ({ target }) => go({ by: target.value }) });
  #step = h("select", { "aria-label": "Bars", change: ({ target }) => go({ step: target.value }) });
  #measures = [false, true].map((tokens) => h("button", { click: () => go({ tokens }) }, tokens ? "Tokens" : "Cost"));
  #empty = h("div", { role: "status" });
  #figures;
  #hasLabels = false;

  /** @param {import("../main.js").Context} context */
  constructor(context) {
    this.#context = context;
    for (const key of SPLITS.keys()) this.#offerSplit(key);
    this.#step.append(...Object.entries(STEPS).map(([value, name]) => h("option", { value }, name)));
    const measures = h("div", { class: "group", role: "group", "aria-label": "Measure" }, ...this.#measures);
    const controls = h("div", { class: "cluster" }, measures, withChevron(this.#split), withChevron(this.#step));
    this.#figures = h(
      "div",
      { hidden: true },
      h("header", {}, this.#totals, controls),
      this.#chart.element,
      this.#table,
    );
    const content = h("div", { class: "usage", tabindex: -1 }, this.#figures, this.#empty);
    this.#frame = new Frame(context, content);
    content.focus();
  }

  /** @param {View} view */
  show(view) {
    const query = this.#frame.begin(view);
    const key = /** @type {UsageKey} */ (view.by ?? "model");
    this.#offerSplit(key);
    this.#split.value = key;
    this.#measures.forEach((button, nth) => (button.ariaPressed = String(view.tokens === (nth === 1))));
    this.#figures.ariaBusy = "true";
    fill(this.#empty, this.#figures.hidden && h("p", { class: "placeholder busy" }, "Adding up"));
    let drawn = "";
    const refresh = async () => {
      const spending = await readSpending(this.#context.server.client, query, view, key);
      const answer = JSON.stringify([spending.split, spending.rows]);
      if (query.signal.aborted || answer === drawn) return;
      drawn = answer;
      this.#draw(spending, view, key);
      await this.#offerLabels();
    };
    repeat(REFRESH_MS, query.signal, refresh).catch((error) => this.#frame.refuse(error, query.signal));
  }

  /** The days may begin elsewhere now. */
  redraw() {
    this.show(currentView());
  }

  /** Once, and after the chart, which would wait for it on a large store. */
  async #offerLabels() {
    if (this.#hasLabels || this.#figures.hidden) return;
    this.#hasLabels = true;
    const labels = (await latestRuns(this.#context)).flatMap(ownLabels);
    const keys = new Set(labels.map((label) => `label:${label.split("=")[0]}`));
    for (const key of [...keys].slice(0, MAX_LABEL_KEYS).sort()) this.#offerSplit(key);
  }

  /** @param {string} key */
  #offerSplit(key) {
    if ([...this.#split.options].some(({ value }) => value === key)) return;
    const name = SPLITS.get(key)?.toLowerCase() ?? key.replace(":", " ");
    this.#split.append(h("option", { value: key }, `By ${inert(name)}`));
  }

  /**
   * @param {Spending} spending
   * @param {View} view
   * @param {UsageKey} key
   */
  #draw({ split, rows, calendar, stretch, notes }, view, key) {
    const { total, coverage } = split;
    this.#step.value = calendar.step;
    const measure = view.tokens ? MEASURES.tokens : MEASURES.cost;
    const ranked = split.rows.toSorted((a, b) => measure.of(b) - measure.of(a));
    const names = ranked.slice(0, MAX_SERIES).map((row) => row[key] ?? null);
    const { bars, isCut } = barsOf(rows, calendar, stretch, { key, names, measure: measure.of });
    const unpriced = inert(total.unpriced_models?.join(", ") ?? "");
    this.#frame.showCoverage(
      coverage,
      "Not counted",
      unpriced && `The cost leaves out ${unpriced}, for which the server has no price.`,
      isCut && `The chart has only the last ${MAX_BARS} ${calendar.step}s.`,
      ...notes,
    );
    const advice = "Tokens and cost appear here once an agent has run. Record one with ";
    const command = h("code", {}, "tailspool run -- COMMAND");
    this.#figures.ariaBusy = "false";
    this.#figures.hidden = ranked.length === 0;
    const none = nothingFound(view, "No usage in the runs that match", "No usage yet", advice, command);
    fill(this.#empty, ranked.length === 0 && coverage.unread_streams === 0 && none);
    if (ranked.length === 0) return;

    /** @param {string} name @param {string} value */
    const figure = (name, value) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
    const spent = total.cost_usd === undefined ? "no price" : roundDollars(total.cost_usd);
    const cost = figure(total.cost_estimated ? "Cost, estimated" : "Cost", spent);
    fill(this.#totals, cost, figure("Tokens", compact(tokensOf(total))), figure("Runs", grouped(total.runs)));
    this.#chart.show(`${measure.name} by ${calendar.step}`, {
      ...measure,
      bars,
      calendar,
      names: [...names.map((name) => nameOf(key, name)), "Others"],
      addressOf: (bar, series) => {
        const since = timestamp(Math.max(bar.since, stretch.since || -Infinity));
        const until = timestamp(Math.min(bar.until, view.until ? stretch.until : Infinity));
        const filters = { ...filtersOf(view), last: undefined, since, until };
        return series === undefined ? href(filters) : runsOf(filters, key, names[series]);
      },
    });
    fill(this.#table, ...tableOf(ranked, view, key));
  }
}

/**
 * @param {UsageKey} key
 * @param {string | null} [name]
 */
function nameOf(key, name) {
  return inert(name ?? `No ${SPLITS.get(key)?.toLowerCase() ?? key.replace("label:", "")}`);
}

/**
 * None for the runs that lack the key, which no filter chooses.
 * @param {View} filters
 * @param {UsageKey} key
 * @param {string | null} [name]
 */
function runsOf(filters, key, name) {
  if (name === null || name === undefined) return undefined;
  if (key === "agent") return href({ ...filters, agent: [name] });
  if (!key.startsWith("label:")) return href({ ...filters, [key]: name });
  return href({ ...filters, label: withLabel(filters.label ?? [], `${key.slice("label:".length)}=${name}`) });
}

/**
 * @param {UsageRow[]} ranked
 * @param {View} view
 * @param {UsageKey} key
 */
function tableOf(ranked, view, key) {
  /** @param {string} name @param {string} [className] */
  const header = (name, className) => h("th", { scope: "col", class: className }, name);
  const head = h(
    "tr",
    {},
    header(SPLITS.get(key) ?? inert(key.replace("label:", "Label "))),
    header("Runs"),
    ...TOKENS.map(([name]) => header(name, "wide")),
    header("Tokens"),
    header("Cost"),
  );
  const rows = ranked.map((row, rank) => {
    const swatch = h("span", { class: `swatch series-${Math.min(rank, MAX_SERIES)}` });
    const name = nameOf(key, row[key]);
    const attributes = {
      class: key === "repo" && "cut-start",
      href: runsOf(filtersOf(view), key, row[key]),
      title: name,
    };
    const link = h("a", attributes, h("bdi", { dir: "ltr" }, name));
    const cost =
      row.cost_usd === undefined ? "no price" : `${row.cost_estimated ? "~" : ""}${roundDollars(row.cost_usd)}`;
    /** @param {number} count @param {string} [className] */
    const tokens = (count, className) => h("td", { class: className, title: grouped(count) }, compact(count));
    return h(
      "tr",
      {},
      h("th", { scope: "row" }, swatch, link),
      h("td", {}, grouped(row.runs)),
      ...TOKENS.map(([, kind]) => tokens(row[kind] ?? 0, "wide")),
      tokens(tokensOf(row)),
      h("td", {}, cost),
    );
  });
  return [h("thead", {}, head), h("tbody", {}, ...rows)];
}

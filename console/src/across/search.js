// Search of everything: excerpts under their runs, each leading to its line.

import { currentView, go, href } from "../address.js";
import { fill, h, icon, placeholder } from "../dom.js";
import { clock, counted, grouped, moment } from "../format.js";
import { PAGE_KEYS } from "../list/tabs.js";
import { Table, headers } from "../list/table.js";
import { inert } from "../text/controls.js";
import { literal } from "../text/rich.js";
import { keyOfRun, minor, outcomeBadge, repoName, runLink, when } from "./cells.js";
import { Frame, nothingFound } from "./frame.js";
import { PagedAnswer } from "./paged.js";

/** @import { Match, Run, SearchPage as Page } from "../../../clients/typescript/src/index.js" */
/** @typedef {{run: Run} | {match: Match}} Found A run stands before its matches. */

/** A longer match is gone to, but not highlighted there. */
const MAX_HIGHLIGHT = 200;

export class SearchPage {
  #client;
  #table;
  #frame;
  /** @type {PagedAnswer<Found> | undefined} */
  #answer;
  #text = h("input", {
    type: "search",
    placeholder: "Search every run",
    "aria-label": "Search every run",
    spellcheck: "false",
    autocapitalize: "off",
  });
  #regex = h("button", { type: "button", "aria-label": "Regular expression", title: "Regular expression" }, ".*");
  /** @type {string | undefined} As the address had it last. */
  #asked;

  /** @param {import("../main.js").Context} context */
  constructor(context) {
    const layout = {
      name: "Matches",
      className: "match-list",
      headers: headers("Time", "Text", "Outcome"),
      keyOf,
      cellsOf,
    };
    const form = h("form", { class: "search", role: "search" }, icon("search"), this.#text, this.#regex);
    this.#client = context.server.client;
    this.#table = new Table(layout, context.signal);
    this.#frame = new Frame(context, this.#table.element, form);
    /** @type {import("../keys.js").Binding[]} */
    this.bindings = [[["/"], "Search", () => this.#text.select()], ...this.#table.bindings, ...PAGE_KEYS];
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      go({ q: this.#text.value });
    });
    this.#regex.addEventListener("click", () => go({ q: this.#text.value, regex: !currentView().regex }));
    this.#text.addEventListener("keydown", (event) => {
      if (event.key !== "ArrowDown") return;
      event.preventDefault();
      this.#table.focus(0);
    });
    if (currentView().q) this.#table.takeFocus();
    else this.#text.focus();
  }

  /** @param {import("../address.js").View} view */
  show(view) {
    const { q, regex } = view;
    const frame = this.#frame;
    const query = frame.begin(view);
    // What is typed and not yet sent outlasts the choice of a filter.
    if (q !== this.#asked) this.#text.value = q ?? "";
    this.#asked = q;
    this.#regex.ariaPressed = String(regex);
    if (!q?.trim()) return this.#invite();
    const [title, advice] = regex
      ? ["No line matches", "A pattern is case-sensitive, unless it starts with (?i)."]
      : ["Not found", "Whole words are matched. To find a part of a word, turn on the regular expression."];
    this.#answer = new PagedAnswer(this.#table, {
      read: async (page) => {
        const found = await this.#client.search(q, { ...query, ...page, regex: regex || undefined });
        return { items: underRuns(found), cursor: found.cursor, coverage: found.coverage };
      },
      onAnswer: ({ items, cursor, coverage }) => {
        const runs = items.filter((item) => "run" in item).length;
        const matches = items.length - runs;
        const amount = `${grouped(matches)} ${matches === 1 ? "match" : "matches"} in ${counted(runs, "run")}`;
        const none = `${counted(coverage.runs, "run")} searched`;
        fill(frame.count, cursor ? `${amount} so far` : matches > 0 ? amount : none);
        frame.showCoverage(coverage, "Not searched");
      },
      onRefusal: (error) => frame.refuse(error, query.signal),
      whyEmpty: () => nothingFound(view, "Not found in the runs that match", title, advice),
      busy: "Searching",
      signal: query.signal,
    });
  }

  redraw() {
    this.#frame.redraw(currentView());
    this.#answer?.redraw();
  }

  #invite() {
    this.#answer = undefined;
    this.#table.onScroll = () => {};
    this.#table.restart();
    const advice =
      "Type an error, an id or a phrase, and press Enter. Prompts, answers, tool output and events are searched.";
    fill(this.#table.foot, placeholder("Search all runs", advice));
  }
}

/**
 * @param {Page} page
 * @returns {Found[]}
 */
function underRuns({ matches, runs }) {
  /** @type {Run | undefined} */
  let latest;
  return matches.flatMap((match) => {
    // A match in a kept tool result names its run.
    const [stream, seq] = match.run ? [match.run.stream, match.run.first_seq] : [match.stream, match.seq];
    const run = runs.find((own) => own.stream === stream && own.first_seq <= seq && seq <= own.last_seq);
    const isAnother = run !== latest;
    latest = run;
    return run && isAnother ? [{ run }, { match }] : [{ match }];
  });
}

/** @param {Found} found */
function keyOf(found) {
  return "run" in found ? `run ${keyOfRun(found.run)}` : `${found.match.stream} ${found.match.seq}`;
}

/** @param {Found} found */
function cellsOf(found) {
  if ("run" in found) {
    const { run } = found;
    const facts = [run.stream, run.agent && inert(run.agent), run.repo && repoName(run.repo)].filter(Boolean);
    const day = run.started && h("time", { datetime: run.started }, when(run.started)[1]);
    return [[day], [runLink(run), " ", minor(facts.join(" · "))], [outcomeBadge(run)]];
  }
  const { stream, seq, continues, time, excerpt } = found.match;
  const find = excerpt.match.length <= MAX_HIGHLIGHT ? excerpt.match : undefined;
  const address = href({ stream, line: continues ?? seq, find, context: Boolean(find) });
  const flat = (/** @type {string} */ text) => literal(text.replace(/\s+/g, " "));
  const link = h(
    "a",
    { class: "name excerpt", href: address },
    h("span", { class: "cut-start" }, h("bdi", { dir: "ltr" }, flat(excerpt.before))),
    h("mark", {}, flat(excerpt.match)),
    h("span", { class: "after" }, flat(excerpt.after)),
  );
  return [[h("time", { datetime: time, title: moment(time) }, clock(time).second)], [link], []];
}

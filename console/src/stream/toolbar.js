// The controls over the timeline. They change the address, and show what it says.

import { NO_POSITION, currentView, go } from "../address.js";
import { checkbox, fill, h, icon, menu, signButton, withChevron } from "../dom.js";
import { grouped } from "../format.js";
import { inert } from "../text/controls.js";
import { filterInForce, filterOf, isNarrowing } from "./filter.js";
import { TimeMenu } from "./times.js";

/** @import { View } from "../address.js" */

/**
 * @typedef {object} Actions
 * @property {() => void} toggleFollowing
 * @property {(what: "match" | "error", isBack: boolean) => void} seek
 * @property {(format: string) => void} download
 * @property {(format: string) => void} report Downloads one of the run that is shown.
 * @property {() => void} findSources
 * @property {() => import("./times.js").Bearings} bearings
 * @property {() => void} leave Gives the focus back to the timeline.
 */

/** The most that the server takes. */
const MAX_SOURCES = 64;
const LEVEL_NAMES = { "": "All levels", debug: "Debug +", info: "Info +", warn: "Warnings +", error: "Errors" };
const REPORTS = { html: "As a web page", markdown: "As Markdown", atif: "As an ATIF trajectory" };

export class Toolbar {
  /** @type {Set<string>} Those that have been seen. */
  sources = new Set();
  #find = h("input", {
    type: "search",
    placeholder: "Search the whole stream",
    "aria-label": "Search",
    "aria-describedby": "bad-search",
    spellcheck: "false",
    autocapitalize: "off",
  });
  #case = this.#toggle("case", "Aa", "Match case");
  #regex = this.#toggle("regex", ".*", "Regular expression");
  #raw = this.#toggle("raw", "JSON", "Show the agent's JSON");
  #context = h("button", { "aria-label": "Only matches", title: "Hide the other lines (c)" }, "Only");
  #hits = h("div", { class: "group hits" });
  #count = h("span", { class: "count", role: "status" });
  /** What the field was last given, so that what is typed survives a change of the other filters. */
  #shownFind = "";
  #level = h("select", { "aria-label": "Level", change: ({ target }) => go({ level: target.value, context: false }) });
  /** On a phone the filters are folded away. */
  #unfold = h("button", { class: "sign unfold-filters", "aria-label": "Filters", "aria-expanded": "false" });
  #sourceFace = h("span");
  #sourceChoices = h("div", { class: "choices" });
  #sourceNote = h("p", { class: "dim busy", hidden: true }, "Looking for more");
  #follow = h("button", { class: "follow", title: "Follow or pause (f)" });
  #refusal = h("p", { class: "refusal", id: "bad-search", role: "alert" });
  #downloadNote = h("p", { class: "dim" });
  #menus;
  #times;

  /** @param {Actions} actions */
  constructor(actions) {
    const { seek, download, report, leave } = actions;
    const search = h("form", { class: "search", role: "search" }, icon("search"), this.#find, this.#case, this.#regex);
    search.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#search({});
      leave();
    });
    this.#find.addEventListener("input", () => this.#find.value === "" && currentView().find && this.#search({}));
    this.#find.addEventListener("keydown", ({ key }) => key === "Escape" && this.#find.value === "" && leave());
    this.#context.append(h("span", { class: "wide" }, "matches"));
    this.#context.addEventListener("click", () => go({ context: !currentView().context }));
    this.#follow.addEventListener("click", actions.toggleFollowing);
    this.#hits.append(
      signButton("Previous match", icon("up"), () => seek("match", true), "N"),
      signButton("Next match", icon("down"), () => seek("match", false), "n"),
    );
    /** @param {string} words @param {() => void} save */
    const entry = (words, save) => {
      const click = () => {
        this.#menus.download.open = false;
        save();
        leave();
      };
      return h("button", { class: "entry", click }, words);
    };
    this.#times = new TimeMenu(actions.bearings, leave);
    const sources = [this.#sourceChoices, this.#sourceNote];
    this.#menus = {
      source: menu("Sources", [this.#sourceFace, icon("down")], ...sources, this.#otherSource()),
      download: menu(
        "Download",
        [icon("download")],
        h("p", { class: "dim" }, "A report of this run"),
        ...Object.entries(REPORTS).map(([format, words]) => entry(words, () => report(format))),
        h("hr"),
        this.#downloadNote,
        entry("As text", () => download("text")),
        entry("As NDJSON", () => download("ndjson")),
      ),
    };
    this.#menus.source.addEventListener("toggle", () => this.#menus.source.open && actions.findSources());
    this.#raw.hidden = true;
    this.#level.append(...Object.entries(LEVEL_NAMES).map(([value, name]) => h("option", { value }, name)));
    const previous = signButton("Previous error", icon("up"), () => seek("error", true), "E");
    const next = { "aria-label": "Next error", title: "Next error (e)", click: () => seek("error", false) };
    const errors = h("div", { class: "group errors" }, previous, h("button", next, icon("down"), "Error"));
    const start = signButton("Go to the start", icon("start"), () => go({ ...NO_POSITION, at: 1 }), "g");
    const filters = h("div", { class: "cluster filters" }, withChevron(this.#level), this.#menus.source, this.#raw);
    const unfold = this.#unfold;
    unfold.append(icon("filter"));
    unfold.addEventListener("click", () => (unfold.ariaExpanded = String(unfold.ariaExpanded !== "true")));
    const menus = [this.#times.element, this.#menus.download];
    const moves = h("div", { class: "cluster moves" }, errors, start, ...menus, this.#follow);
    this.#find.after(this.#count);
    const finding = [search, this.#hits, this.#context, this.#unfold];
    this.element = h("div", { class: "toolbar" }, ...finding, filters, moves, this.#refusal);
  }

  /** @param {View} view */
  show(view) {
    const { find = "", level = "", source = [] } = view;
    if (find !== this.#shownFind) this.#find.value = find;
    this.#shownFind = find;
    this.#times.show(view);
    this.#level.value = level;
    this.#level.classList.toggle("set", level !== "");
    this.#unfold.classList.toggle("set", level !== "" || source.length > 0);
    this.#case.ariaPressed = String(view.case);
    this.#regex.ariaPressed = String(view.regex);
    this.#raw.ariaPressed = String(view.raw);
    this.#raw.hidden &&= !view.raw;
    this.#context.ariaPressed = String(!view.context);
    this.#hits.hidden = !find;
    this.#context.hidden = !find && !(view.context && isNarrowing(filterOf(view)));
    this.#sourceFace.textContent = source.length > 1 ? `${source.length} sources` : inert(source[0] ?? "All sources");
    this.#menus.source.classList.toggle("set", source.length > 0);
    const isFiltered = isNarrowing(filterInForce(view));
    this.#downloadNote.textContent = isFiltered ? "The lines that match the filters" : "Every line of the stream";
    this.refuse("");
  }

  /** @param {import("./counts.js").Tally} [matches] */
  showCount(matches) {
    const words = matches && (matches.count === 1 ? "1 match" : `${grouped(matches.count)} matches`);
    fill(this.#count, words && (matches.isComplete ? words : `${words} so far`));
  }

  /** @param {import("./counts.js").Tally} all */
  showSources({ sources, isComplete }) {
    for (const source of sources) this.sources.add(source);
    this.#sourceNote.hidden = isComplete;
    this.#listSources();
  }

  /**
   * @param {boolean} isFollowing
   * @param {boolean} hasAgent
   */
  showState(isFollowing, hasAgent) {
    fill(this.#follow, isFollowing ? "Following" : "Follow");
    this.#follow.ariaPressed = String(isFollowing);
    this.#raw.hidden &&= !hasAgent;
  }

  /** @param {string} why The search is no good. */
  refuse(why) {
    this.#refusal.textContent = inert(why);
    this.#find.ariaInvalid = String(why !== "");
  }

  focusSearch() {
    this.#find.focus();
    this.#find.select();
  }

  /** @param {"time" | "download"} name */
  open(name) {
    if (name === "time") return this.#times.open();
    this.#menus.download.open = true;
    this.#menus.download.querySelector("button")?.focus();
  }

  /**
   * A new search shows its latest hits. Leaving one keeps the place.
   * @param {View} changes
   */
  #search(changes) {
    const find = this.#find.value;
    go({ ...(find && NO_POSITION), find, context: false, ...changes });
  }

  /**
   * @param {"case" | "regex" | "raw"} key
   * @param {string} face
   * @param {string} name
   */
  #toggle(key, face, name) {
    const click = () => {
      const change = { [key]: !currentView()[key] };
      return key === "raw" ? go(change) : this.#search(change);
    };
    return h("button", { type: "button", "aria-label": name, title: name, click }, face);
  }

  #listSources() {
    const { source: chosen = [] } = currentView();
    const choices = [...new Set([...this.sources, ...chosen])]
      .sort()
      .map((name) => checkbox(inert(name), chosen.includes(name), (isOn) => this.#chooseSource(name, isOn)));
    // The boxes that are there stay, since one may have the focus.
    const boxes = [...this.#sourceChoices.querySelectorAll("input")];
    const isSame = choices.every((choice, nth) => choice.textContent === boxes[nth]?.parentElement?.textContent);
    if (!isSame) this.#sourceChoices.replaceChildren(...choices);
    else boxes.forEach((box, nth) => (box.checked = choices[nth]?.querySelector("input")?.checked ?? false));
  }

  /**
   * @param {string} name
   * @param {boolean} isOn
   */
  #chooseSource(name, isOn) {
    const others = (currentView().source ?? []).filter((own) => own !== name);
    go({ source: (isOn ? [...others, name] : others).slice(-MAX_SOURCES), context: false });
  }

  #otherSource() {
    const input = h("input", { placeholder: "Another source", "aria-label": "Another source", required: true });
    /** @param {SubmitEvent} event */
    const submit = (event) => {
      event.preventDefault();
      this.#chooseSource(input.value, true);
      this.#listSources();
      input.value = "";
    };
    return h("form", { submit }, input);
  }
}

// The controls over the timeline. They change the address, and show what it says.

import { NO_POSITION, currentView, go } from "../address.js";
import { checkbox, fill, h, icon, menu, signButton, withChevron } from "../dom.js";
import { parseTime } from "../format.js";
import { inert } from "../text/controls.js";

/** @import { View } from "../address.js" */

/**
 * @typedef {object} Actions
 * @property {() => void} toggleFollowing
 * @property {(what: "match" | "error", isBack: boolean) => void} seek
 * @property {(format: string) => void} download
 * @property {() => string | undefined} timeInSight
 * @property {() => void} leave Gives the focus back to the timeline.
 */

/** The most that the server takes. */
const MAX_SOURCES = 64;
const LEVEL_NAMES = { "": "All levels", debug: "Debug +", info: "Info +", warn: "Warnings +", error: "Errors" };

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
  #hits = h("div", { class: "group" });
  #level = h("select", { "aria-label": "Level", change: ({ target }) => go({ level: target.value }) });
  /** On a phone the filters are folded away. */
  #unfold = h("button", { class: "sign unfold-filters", "aria-label": "Filters", "aria-expanded": "false" });
  #sourceFace = h("span");
  #sourceChoices = h("div", { class: "choices" });
  #time = h("input", { placeholder: "10:15, 2026-03-04 10:15 or 15m", "aria-label": "Time", size: 30 });
  #follow = h("button", { class: "follow", title: "Follow or pause (f)" });
  #refusal = h("p", { class: "refusal", id: "bad-search", role: "alert" });
  #downloadNote = h("p", { class: "dim" });
  #menus;

  /** @param {Actions} actions */
  constructor(actions) {
    const { seek, download, leave } = actions;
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
      this.#context,
    );
    const save = (/** @type {string} */ format) => () => {
      this.#menus.download.open = false;
      download(format);
      leave();
    };
    this.#menus = {
      source: menu("Sources", [this.#sourceFace, icon("down")], this.#sourceChoices, this.#otherSource()),
      time: menu("Go to a time", [icon("clock")], this.#timeForm(actions)),
      download: menu(
        "Download",
        [icon("download")],
        this.#downloadNote,
        h("button", { class: "entry", click: save("text") }, "As text"),
        h("button", { class: "entry", click: save("ndjson") }, "As NDJSON"),
      ),
    };
    this.#menus.source.addEventListener("toggle", () => this.#listSources());
    this.#menus.time.addEventListener("toggle", () => this.#menus.time.open && this.#time.focus());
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
    const menus = [this.#menus.time, this.#menus.download];
    const moves = h("div", { class: "cluster moves" }, errors, start, ...menus, this.#follow);
    this.element = h("div", { class: "toolbar" }, search, this.#hits, this.#unfold, filters, moves, this.#refusal);
  }

  /** @param {View} view */
  show(view) {
    const { find = "", level = "", source = [], since } = view;
    this.#find.value = find;
    this.#level.value = level;
    this.#level.classList.toggle("set", level !== "");
    this.#unfold.classList.toggle("set", level !== "" || source.length > 0);
    this.#case.ariaPressed = String(view.case);
    this.#regex.ariaPressed = String(view.regex);
    this.#raw.ariaPressed = String(view.raw);
    this.#raw.hidden &&= !view.raw;
    this.#context.ariaPressed = String(!view.context);
    this.#hits.hidden = !find;
    this.#sourceFace.textContent = source.length > 1 ? `${source.length} sources` : inert(source[0] ?? "All sources");
    this.#menus.source.classList.toggle("set", source.length > 0);
    const which =
      (find && !view.context) || level || source.length > 0 ? "The lines that pass the filters" : "Every line";
    this.#downloadNote.textContent = `${which}, ${since ? "in the chart's stretch of time" : "of the whole stream"}`;
    this.refuse("");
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
    this.#menus[name].open = true;
    (name === "time" ? this.#time : this.#menus[name].querySelector("button"))?.focus();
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
    this.#sourceChoices.replaceChildren(...choices);
  }

  /**
   * @param {string} name
   * @param {boolean} isOn
   */
  #chooseSource(name, isOn) {
    const others = (currentView().source ?? []).filter((own) => own !== name);
    go({ source: (isOn ? [...others, name] : others).slice(-MAX_SOURCES) });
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

  /** @param {Actions} actions */
  #timeForm({ timeInSight, leave }) {
    const refusal = h("p", { class: "refusal", role: "alert" });
    /** @param {SubmitEvent} event */
    const submit = (event) => {
      event.preventDefault();
      const time = parseTime(this.#time.value, timeInSight() ?? Date.now());
      refusal.textContent = time ? "" : "Write 10:15, 2026-03-04 10:15:02, or 15m for so long ago.";
      if (!time) return;
      this.#menus.time.open = false;
      go({ ...NO_POSITION, time });
      leave();
    };
    return h("form", { submit }, h("div", { class: "cluster" }, this.#time, h("button", {}, "Go")), refusal);
  }
}

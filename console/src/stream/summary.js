// What was asked, how it ended and what changed; then what it cost and what went wrong. Each item leads to its line.
//
// A section is made anew only when what it tells has changed, so that a live run spares what the reader has opened.

import { href } from "../address.js";
import { arrange, fill, h, morph } from "../dom.js";
import { grouped } from "../format.js";
import { remember, setting } from "../settings.js";
import { inert } from "../text/controls.js";
import { literal } from "../text/rich.js";
import { fileButton, sizeOf } from "./changes.js";
import { causeOf, headlineOf } from "./headline.js";
import { listsOf } from "./lists.js";
import { spendingElements } from "./spending.js";

/** @import { Child } from "../dom.js" */
/** @import { Entry } from "./lists.js" */
/** @import { Quote, Run, Summary } from "./run.js" */

/** The others are unfolded. */
const [ENTRIES_IN_SIGHT, FILES_IN_SIGHT, LAST_LINES] = [5, 10, 3];
const QUOTE_IN_SIGHT = { characters: 420, rows: 8 };
/** Without room beside the timeline, it lies over it. */
const NARROW = matchMedia("(max-width: 899px)");

export class SummaryPanel {
  #context;
  #markdown;
  #headline = h("div", { class: "headline" }, h("span", { class: "busy" }, "Reading the run"));
  #button = h("button", { class: "disclose", "aria-controls": "summary", title: "Summary (s)" }, "Summary");
  #sections = h("div", { class: "sections" });
  /** @type {Map<string, {told: string, element: HTMLElement}>} */
  #made = new Map();
  /** @type {Set<string>} The sections that the reader has unfolded. */
  #unfolded = new Set();
  /** @type {Summary} */
  #summary = { stream: "", first_seq: 0, last_seq: 0 };
  header = h("header", { class: "verdict" }, this.#button, this.#headline);
  element = h("aside", { class: "summary", id: "summary", "aria-label": "Summary" }, this.#sections);

  /**
   * @param {import("../main.js").Context} context
   * @param {import("../text/markdown.js").Markdown} markdown
   */
  constructor(context, markdown) {
    this.#context = context;
    this.#markdown = markdown;
    this.#button.addEventListener("click", () => this.toggle());
    this.element.append(h("button", { class: "primary to-lines", click: () => this.#setOpen(false) }, "Timeline"));
    this.element.addEventListener("click", ({ target }) => {
      if (NARROW.matches && target instanceof Element && target.closest("a[href^='#'], svg")) this.#setOpen(false);
    });
    const fit = () => this.#setOpen(!NARROW.matches && setting("summary") !== "closed");
    NARROW.addEventListener("change", fit, { signal: context.signal });
    fit();
  }

  toggle() {
    this.#setOpen(Boolean(this.element.hidden));
    if (!NARROW.matches) remember("summary", this.element.hidden ? "closed" : "");
  }

  /** Even where it hides the timeline, if the run has more to tell than its lines do. */
  offer() {
    const { prompt, git, files } = this.#summary;
    if (NARROW.matches && (prompt || git?.changes || files)) this.#setOpen(true);
  }

  /** @param {Run} run */
  show(run) {
    const { summary, spending, limits } = run;
    const { prompt, command, last_message, diagnosis, outcome, git, files, omitted = {}, first_seq } = summary;
    if (first_seq !== this.#summary.first_seq) this.#unfolded.clear();
    this.#summary = summary;
    morph(this.#headline, headlineOf(summary));
    const isLive = outcome === "running";
    // Of a running stream they would only lag behind the timeline.
    const lastLines = isLive ? [] : (summary.last_lines ?? []).slice(0, LAST_LINES).toReversed();
    const spent = [spending, limits, summary.duration_ms, setting("utc")];
    /** @type {Entry[] | undefined} */
    const commits = git?.commits?.map(({ seq, id, subject }) => [seq, id.slice(0, 7), subject]);
    const sections = [
      prompt && this.#section("prompt", prompt, () => this.#quote("Asked", "prompt", prompt)),
      !prompt && command && this.#section("command", [command, first_seq], () => this.#command(command)),
      diagnosis && !isLive && this.#section("cause", diagnosis, () => this.#cause()),
      last_message &&
        this.#section("last_message", [last_message, isLive], () =>
          this.#quote(isLive ? "Latest message" : "Last message", "last_message", last_message),
        ),
      !last_message && this.#list("Last lines", "last_lines", lastLines.map(({ seq, text }) => [seq, "", text])),
      git && (!isLive || git.changes) && this.#section("changes", [git, omitted.changes], () => this.#changes(git)),
      this.#list("Commits", "commits", commits),
      files && !git?.changes && this.#section("files", [files, omitted.files], () => this.#edited(files)),
      this.#section("spending", spent, () => this.#spending(run)),
      ...listsOf(summary).map(([title, key, entries]) => this.#list(title, key, entries)),
      files && git?.changes && this.#section("files", [files, omitted.files], () => this.#edited(files)),
    ];
    const elements = sections.filter((section) => section instanceof Element);
    arrange(
      this.#sections,
      elements.filter((element) => element.hasChildNodes()),
    );
  }

  /** @param {string} why */
  refuse(why) {
    fill(this.#headline, h("span", { class: "diagnosis refusal", title: why }, why));
  }

  /** @param {boolean} isOpen */
  #setOpen(isOpen) {
    this.element.hidden = !isOpen;
    this.#button.ariaExpanded = String(isOpen);
  }

  /**
   * @param {string} key
   * @param {unknown} data All that it tells.
   * @param {() => Child[]} content
   */
  #section(key, data, content) {
    const told = JSON.stringify(data);
    const made = this.#made.get(key);
    if (made?.told === told) return made.element;
    const element = h("section", { class: key }, ...content());
    element.classList.toggle("unfolded", this.#unfolded.has(key));
    this.#made.set(key, { told, element });
    return element;
  }

  /**
   * @param {string} key
   * @param {string} words
   */
  #unfoldButton(key, words) {
    const button = h("button", { class: "more" }, h("span", {}, words), h("span", {}, "Show less"));
    button.addEventListener("click", () => {
      if (button.closest("section")?.classList.toggle("unfolded")) this.#unfolded.add(key);
      else this.#unfolded.delete(key);
    });
    return button;
  }

  /** @param {string} title @param {string} key @param {Quote} quote */
  #quote(title, key, { text, seq }) {
    const isLong = text.length > QUOTE_IN_SIGHT.characters || text.split("\n").length > QUOTE_IN_SIGHT.rows;
    const element = this.#markdown.element(text);
    element.classList.toggle("clamped", isLong);
    return [this.#title(title, seq), element, isLong && this.#unfoldButton(key, "Show more")];
  }

  /** @param {string} command */
  #command(command) {
    return [this.#title("Command", this.#summary.first_seq), h("p", { class: "code" }, literal(command))];
  }

  #cause() {
    const title = this.#title("Why it ended", this.#summary.diagnosis?.seq);
    return [title, h("p", {}, literal(causeOf(this.#summary) ?? ""))];
  }

  /** @param {NonNullable<Summary["git"]>} git */
  #changes(git) {
    const { changes = [], repo = "", branch, incomplete = [] } = git;
    const place = [repo.split("/").at(-1), branch].filter(Boolean).join(" on ");
    const buttons = changes.map((file) => fileButton(this.#context, () => this.#summary, file));
    const isNothing = changes.length === 0 && incomplete.length === 0;
    return [
      h("h2", {}, "Changed", h("span", { class: "place", title: inert(repo) }, literal(place)), sizeOf(git)),
      isNothing && h("p", { class: "dim" }, "No file of the repository"),
      ...this.#items("changes", buttons, FILES_IN_SIGHT),
      ...incomplete.map((why) => h("p", { class: "incomplete" }, literal(why))),
    ];
  }

  /** @param {NonNullable<Summary["files"]>} files */
  #edited(files) {
    const buttons = files.map((file) => fileButton(this.#context, () => this.#summary, file));
    return [h("h2", {}, "Files edited"), ...this.#items("files", buttons, FILES_IN_SIGHT)];
  }

  /** @param {Run} run */
  #spending(run) {
    const elements = spendingElements(run);
    return elements.length > 0 ? [h("h2", {}, run.spending.length > 0 ? "Spent" : "Limits"), ...elements] : [];
  }

  /** @param {string} title @param {string} key @param {Entry[]} [entries] */
  #list(title, key, entries = []) {
    if (entries.length === 0) return undefined;
    /** @param {Entry} entry */
    const item = ([seq, figure, text, tone]) => {
      const lead = figure && h("span", { class: `figure ${tone ?? ""}` }, figure);
      const link = { href: this.#addressOf(seq), title: inert(text) };
      return h("a", link, lead, " ", h("span", { class: "text" }, literal(text)));
    };
    const content = () => [h("h2", {}, title), ...this.#items(key, entries.map(item), ENTRIES_IN_SIGHT)];
    return this.#section(key, [entries, this.#summary.omitted?.[key]], content);
  }

  /**
   * @param {string} key
   * @param {HTMLElement[]} items
   * @param {number} inSight
   */
  #items(key, items, inSight) {
    const omitted = key === "last_lines" ? 0 : (this.#summary.omitted?.[key] ?? 0);
    const isFolded = items.length > inSight + 1;
    const rows = items.map((item, nth) => h("li", { class: isFolded && nth >= inSight ? "extra" : undefined }, item));
    const rest = omitted > 0 && h("li", { class: isFolded ? "dim extra" : "dim" }, `and ${grouped(omitted)} more`);
    const more = isFolded && this.#unfoldButton(key, `${grouped(items.length - inSight + omitted)} more`);
    return [h("ul", {}, ...rows, rest), more];
  }

  /** @param {string} title @param {number} [seq] */
  #title(title, seq) {
    return h("h2", {}, h("a", { href: this.#addressOf(seq), title: "Go to its line" }, title));
  }

  /** @param {number} [line] */
  #addressOf(line) {
    return line ? href({ stream: this.#summary.stream, line }) : undefined;
  }
}

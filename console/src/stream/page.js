// A stream's page. It turns the address into what its parts show, and the reader's moves into the address.

import { NO_POSITION, currentView, go, href, note } from "../address.js";
import { fill, h, icon, placeholder } from "../dom.js";
import { counted } from "../format.js";
import { within } from "../pacing.js";
import { explain, isAbort, isKind } from "../server.js";
import { say } from "../shell.js";
import { inert } from "../text/controls.js";
import { PatternMatcher, grepOf, wordMatcher } from "../text/matcher.js";
import { copyLink, showInContext } from "../timeline/row.js";
import { Timeline } from "../timeline/timeline.js";
import { Overview } from "./overview.js";
import { nearest } from "./seek.js";
import { Toolbar } from "./toolbar.js";

/** @import { Query, Stream } from "../../../clients/typescript/src/index.js" */
/** @import { View } from "../address.js" */
/** @import { Row } from "../timeline/rows.js" */

/** Browsers limit how often the address may change. */
const NOTE_AFTER_MS = 300;
const MAX_SOURCES_LISTED = 200;
const ENDINGS = {
  running: "Waiting for more",
  exited: "The run has ended",
  interrupted: "The recording was interrupted here",
  idle: "End of the stream",
};

export class StreamPage {
  #context;
  #stream;
  #overview;
  #timeline;
  #toolbar;
  #absence = h("div", { class: "absence", role: "status" });
  #toEnd = h("button", { class: "to-end", hidden: true, tabindex: -1, click: () => go(NO_POSITION) });
  #optionsKey = "";
  #isMissing = false;
  #replacements = 0;
  #noteTimer = 0;
  /** @type {AbortController | undefined} */
  #seeking;
  /** @type {AbortController | undefined} */
  #highlighting;

  /** @type {import("../keys.js").Binding[]} */
  bindings = [
    [["j", "ArrowDown"], "Next line", () => this.#step(1)],
    [["k", "ArrowUp"], "Previous line", () => this.#step(-1)],
    [["Enter"], "Open or close the line", () => this.#withRow((row) => this.#timeline.rows.toggle(row))],
    [["y"], "Copy a link to the line", () => this.#withRow((row) => copyLink(row.line, this.#timeline.rows.options))],
    [["f"], "Follow or pause", () => this.#toggleFollowing()],
    [["g", "Home"], "The start", () => go({ ...NO_POSITION, at: 1 })],
    [["G", "End"], "The end, and follow", () => go(NO_POSITION)],
    [["t"], "Go to a time", () => this.#toolbar.open("time")],
    [["e"], "Next error", () => this.#seek("error", false)],
    [["E"], "Previous error", () => this.#seek("error", true)],
    [["/"], "Search", () => this.#toolbar.focusSearch()],
    [["n"], "Next match", () => this.#seek("match", false)],
    [["N"], "Previous match", () => this.#seek("match", true)],
    [["c"], "The line in its context, or only matches", () => this.#toggleContext()],
    [["Escape"], "End the search", () => currentView().find && go({ find: undefined, context: false })],
    [["r"], "An agent's JSON, or its conversation", () => go({ raw: !currentView().raw })],
    [["s"], "Open or close the summary", () => this.#overview.summary.toggle()],
    [["d"], "Download", () => this.#toolbar.open("download")],
    [["u"], "Up to the list", () => this.#context.shell.home.click()],
  ];

  /**
   * @param {import("../main.js").Context} context
   * @param {string} stream
   */
  constructor(context, stream) {
    this.#context = context;
    this.#stream = stream;
    this.#overview = new Overview(context, stream, (before) => this.#statusCame(before));
    this.#timeline = new Timeline(context, stream, {
      moved: () => this.#noteSoon(),
      drawn: () => this.#drawn(),
      failed: (error) => this.#failed(error),
    });
    const { element: timeline } = this.#timeline.viewport;
    this.#toolbar = new Toolbar({
      toggleFollowing: () => this.#toggleFollowing(),
      seek: (what, isBack) => this.#seek(what, isBack),
      download: (format) => this.#download(format),
      timeInSight: () => this.#inSight()[0]?.line.time,
      leave: () => timeline.focus(),
    });
    const { summary, chart } = this.#overview;
    const stage = h("div", { class: "stage" }, timeline, this.#toEnd);
    document.title = `${inert(stream)} · Tailspool`;
    context.shell.main.replaceChildren(this.#absence, summary.element, chart.element, this.#toolbar.element, stage);
    context.signal.addEventListener("abort", () => clearTimeout(this.#noteTimer));
    timeline.focus();
  }

  /**
   * @param {View} view
   * @param {boolean} [afresh]
   */
  show(view, afresh) {
    clearTimeout(this.#noteTimer);
    this.#seeking?.abort();
    const filter = filterOf(view);
    const isFiltered = Boolean(filter.grep || filter.level || view.source?.length);
    const { rows, captions } = this.#timeline;
    const optionsKey = `${grepOf(view)} ${isFiltered}`;
    if (optionsKey !== this.#optionsKey) {
      rows.invalidate();
      rows.options = { stream: this.#stream, matcher: this.#matcherOf(view), isFiltered };
    }
    this.#optionsKey = optionsKey;
    captions.busy = isFiltered ? "Searching" : "Loading";
    captions.start = isFiltered ? "Nothing earlier matches" : "Start of the stream";
    const unfiltered = h("a", { href: href({ stream: this.#stream }) }, "Show all lines");
    const searched = filter.grep ? "The text of every line was searched, but no fields. " : "";
    captions.empty = isFiltered
      ? placeholder("Nothing matches", searched, unfiltered)
      : placeholder("No lines yet", "They appear here as they are recorded.");
    this.#toolbar.show(view);
    this.#overview.show(view);
    this.#timeline.show(view, filter, afresh);
  }

  redraw() {
    this.#overview.redraw();
    this.#timeline.rows.invalidate();
    this.#timeline.paint();
  }

  /**
   * Ends the one before.
   * @param {View} view
   */
  #matcherOf(view) {
    this.#highlighting?.abort();
    const grep = grepOf(view);
    if (!grep) return undefined;
    if (!view.regex) return wordMatcher(view);
    const { signal } = (this.#highlighting = within(this.#context.signal));
    return new PatternMatcher(
      (texts) => this.#context.server.matches(grep, texts, signal),
      () => this.#timeline.paint(),
    );
  }

  /** @param {Stream | undefined} before */
  #statusCame(before) {
    const { status } = this.#overview;
    const timeline = this.#timeline;
    if (!status) return this.#showMissing();
    timeline.captions.end = ENDINGS[status.state];
    const isAnother = this.#isMissing || status.last_seq < (before?.last_seq ?? 0);
    this.#isMissing = false;
    fill(this.#absence);
    this.#absence.classList.remove("whole");
    // A feed that is asked for more learns by itself that the stream is another.
    if (isAnother && (!timeline.feed?.chunks.length || !timeline.isFollowing)) {
      if (timeline.feed?.chunks.length) note(NO_POSITION);
      this.show(currentView(), true);
      this.#overview.readAnew();
    } else if (isAnother || status.last_seq !== before?.last_seq || status.state !== before.state) {
      timeline.expectNewer(isAnother);
    }
  }

  #showMissing() {
    this.#isMissing = true;
    const hasLines = this.#timeline.lines.length > 0;
    const advice = "It is not there, or not within your token's reach. It will be shown as soon as it is. ";
    const words = hasLines
      ? h("p", {}, h("strong", {}, "This stream has been deleted."), " If it is recorded again, it goes on here.")
      : placeholder("No such stream", advice, h("a", { href: "#" }, "All streams"));
    this.#absence.classList.toggle("whole", !hasLines);
    fill(this.#absence, words);
  }

  /** @param {unknown} error */
  #failed(error) {
    if (isKind(error, "not_found")) return this.#showMissing();
    if (!isKind(error, "invalid_input") || !error.message.startsWith("`grep`")) return this.#context.fail(error);
    const view = currentView();
    // The lines are still worth reading while the pattern is mended.
    this.show({ ...view, find: undefined });
    this.#toolbar.show(view);
    const why = explain(error).replace(/^`grep`: (".*" is not a regular expression: )?/s, "This is no pattern: ");
    this.#toolbar.refuse(view.regex ? why : "This is too long to search for. Try a part of it.");
  }

  #drawn() {
    const { lines, feed, rows, viewport, isFollowing } = this.#timeline;
    const { sources } = this.#toolbar;
    for (const { source } of lines) if (source && sources.size < MAX_SOURCES_LISTED) sources.add(source);
    viewport.element.classList.toggle("one-source", sources.size < 2);
    this.#toolbar.showState(isFollowing, rows.element.querySelector(".utterance") !== null);
    const expectsNoneSoon = feed?.chunks.length && (!feed.hasOlder || rows.options.isFiltered);
    if (this.#overview.status && (lines.length > 0 || expectsNoneSoon)) this.#overview.begin();
    if ((feed?.replacements ?? 0) > this.#replacements) this.#overview.readAnew();
    this.#replacements = feed?.replacements ?? 0;

    const sight = this.#inSight();
    this.#overview.chart.showSight(sight[0]?.line.time, sight.at(-1)?.line.time);
    const later = (this.#overview.status?.last_seq ?? 0) - (sight.at(-1)?.line.lastSeq ?? Infinity);
    this.#toEnd.hidden = isFollowing || later <= 0 || (viewport.isAtEnd && !feed?.hasNewer);
    if (!this.#toEnd.hidden)
      fill(this.#toEnd, icon("end"), rows.options.isFiltered ? "To the end" : counted(later, "later record"));
  }

  #inSight() {
    return this.#timeline.viewport.inSight().filter((row) => row.line.seq);
  }

  #noteSoon() {
    clearTimeout(this.#noteTimer);
    const noteNow = () => {
      const at = this.#inSight()[0]?.line.seq ?? currentView().at ?? 1;
      note(this.#timeline.isFollowing ? NO_POSITION : { at });
    };
    const { at, line, time } = currentView();
    // Whether it follows must be right at once; the exact place can wait.
    if (this.#timeline.isFollowing === Boolean(at || line || time)) noteNow();
    this.#noteTimer = setTimeout(noteNow, NOTE_AFTER_MS);
  }

  #toggleFollowing() {
    if (this.#timeline.isFollowing) this.#timeline.pause();
    else go(NO_POSITION);
  }

  /** The row that keys act on: the focused one, or else the marked one, if it is in sight. */
  #current() {
    const { rows, viewport, marked } = this.#timeline;
    const [sight, focused] = [viewport.inSight(), rows.focused()];
    return sight.find((row) => row === focused) ?? sight.find((row) => row.line === marked);
  }

  /** @param {(row: Row) => unknown} act */
  #withRow(act) {
    const row = this.#current();
    if (!row?.line.seq) return say("Choose a line first, with j or k.");
    this.#timeline.pause();
    row.element.focus({ preventScroll: true });
    return act(row);
  }

  /** @param {number} step */
  #step(step) {
    const { rows, viewport } = this.#timeline;
    const current = this.#current();
    const row = current ? rows.all[rows.all.indexOf(current) + step] : viewport.inSight().at(step > 0 ? 0 : -1);
    if (!row) return;
    this.#timeline.pause();
    row.element.focus({ preventScroll: true });
    viewport.reveal(row);
    this.#noteSoon();
    this.#timeline.paint();
  }

  #toggleContext() {
    const row = this.#current() ?? this.#inSight().at(-1);
    if (!this.#timeline.rows.options.isFiltered) go({ context: false });
    else if (row) showInContext(row.line);
  }

  /**
   * From the current line or else the edge of what is in sight, and round the stream's end.
   * @param {"match" | "error"} what
   * @param {boolean} isBack
   */
  async #seek(what, isBack) {
    const view = currentView();
    if (what === "match" && !view.find) return this.#toolbar.focusSearch();
    this.#seeking?.abort();
    const { signal } = (this.#seeking = within(this.#context.signal));
    /** @type {Query} */
    const filter = { ...filterOf(view), ...(what === "error" ? { level: "error" } : { grep: grepOf(view) }), signal };
    // The line that was gone to last may not be drawn yet.
    const current =
      this.#timeline.rows.focused() || view.at ? this.#current()?.line.seq : (view.line ?? this.#current()?.line.seq);
    const edge = this.#inSight().at(isBack ? -1 : 0)?.line.seq;
    const search = { stream: this.#stream, filter, isBack, skipsRepeats: what === "error" && !view.raw };
    const slow = setTimeout(() => say(`Looking for the ${isBack ? "previous" : "next"} ${what}…`, true), 300);
    try {
      const start = isBack ? (current ?? (edge && edge + 1)) : current ? current + 1 : edge;
      const near = await nearest(this.#context.server, search, start, signal);
      const line = near ?? (await nearest(this.#context.server, search, undefined, signal));
      const isNarrowed = view.source?.length || (what === "error" ? filter.grep : filter.level);
      const none = isNarrowed ? `No ${what} passes the filters.` : `There is no ${what}.`;
      say(near ? "" : line ? `Went round to the ${isBack ? "last" : "first"} ${what}.` : none);
      if (!line) return;
      if (this.#timeline.rows.focused()) this.#timeline.viewport.element.focus();
      go({ ...NO_POSITION, line });
    } catch (error) {
      say("");
      if (!isAbort(error)) this.#failed(error);
    } finally {
      clearTimeout(slow);
    }
  }

  /** @param {string} format */
  #download(format) {
    const view = currentView();
    const query = { ...filterOf(view), since: view.since, until: view.until, format, timestamps: format === "text" };
    const refused = () => say("The download was refused. The server may be busy or away; try again.");
    this.#context.server.download(this.#stream, query, refused);
  }
}

/**
 * @param {View} view
 * @returns {Query}
 */
function filterOf(view) {
  return { grep: view.context ? undefined : grepOf(view), level: view.level, source: view.source };
}

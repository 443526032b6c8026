// A stream's page. It turns the address into what its parts show, and the reader's moves into the address.

import { NO_POSITION, currentView, go, href, note } from "../address.js";
import { fill, h, icon, placeholder } from "../dom.js";
import { counted, grouped } from "../format.js";
import { within } from "../pacing.js";
import { explain, isKind } from "../server.js";
import { inert } from "../text/controls.js";
import { grepOf, patternMatcher, wordMatcher } from "../text/matcher.js";
import { copyLink } from "../timeline/row.js";
import { Timeline } from "../timeline/timeline.js";
import { download, rowActions, whyNoPattern } from "./actions.js";
import { Counts } from "./counts.js";
import { filterInForce, filterOf, isNarrowing } from "./filter.js";
import { Moves } from "./moves.js";
import { Overview } from "./overview.js";
import { Toolbar } from "./toolbar.js";

/** @import { Stream } from "../../../clients/typescript/src/index.js" */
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
  #moves;
  #counts;
  #absence = h("div", { class: "absence", role: "status" });
  #lost = h("p", { class: "lost", role: "status" });
  #toEnd = h("button", { class: "to-end", hidden: true, tabindex: -1, click: () => go(NO_POSITION) });
  #optionsKey = "";
  #isMissing = false;
  #replacements = 0;
  #noteTimer = 0;
  /** @type {AbortController | undefined} */
  #highlighting;

  /** @type {import("../keys.js").Binding[]} */
  bindings = [
    [["j", "ArrowDown"], "Next line", () => this.#moves.step(1)],
    [["k", "ArrowUp"], "Previous line", () => this.#moves.step(-1)],
    [["Enter"], "Open or close the line", () => this.#moves.withRow((row) => this.#timeline.rows.toggle(row))],
    [["y"], "Copy a link to the line", () => this.#moves.withRow(({ line }) => copyLink(line, this.#stream))],
    [["f"], "Follow or pause", () => this.#toggleFollowing()],
    [["g", "Home"], "Go to the start", () => go({ ...NO_POSITION, at: 1 })],
    [["G", "End"], "Go to the end and follow", () => go(NO_POSITION)],
    [["t"], "Go to a time", () => this.#toolbar.open("time")],
    [["e"], "Next error", () => this.#moves.seek("error", false)],
    [["E"], "Previous error", () => this.#moves.seek("error", true)],
    [["/"], "Search", () => this.#toolbar.focusSearch()],
    [["n"], "Next match", () => this.#moves.seek("match", false)],
    [["N"], "Previous match", () => this.#moves.seek("match", true)],
    [["c"], "Show the line in context, or restore the filters", () => this.#moves.toggleContext()],
    [["Escape"], "End the search", () => currentView().find && go({ find: undefined, context: false })],
    [["["], "The earlier run", () => this.#overview.picker.earlier.click()],
    [["]"], "The later run", () => this.#overview.picker.later.click()],
    [["r"], "Switch between the agent's JSON and its conversation", () => go({ raw: !currentView().raw })],
    [["s"], "Open or close the summary", () => this.#overview.summary.toggle()],
    [["d"], "Download", () => this.#toolbar.open("download")],
    [["u"], "Back to the list", () => this.#context.shell.home.click()],
  ];

  /**
   * @param {import("../main.js").Context} context
   * @param {string} stream
   */
  constructor(context, stream) {
    this.#context = context;
    this.#stream = stream;
    const actions = rowActions(context, stream, {
      paint: () => this.#timeline.paint(),
      nameRun: (line) => this.#overview.picker.nameAt(line),
    });
    this.#overview = new Overview(context, stream, actions.markdown, {
      statusCame: (before) => this.#statusCame(before),
      runCame: (before) => this.#runCame(before),
    });
    const options = { stream, actions, isFiltered: false, isSearched: false };
    this.#timeline = new Timeline(context, options, {
      moved: () => this.#noteSoon(),
      drawn: () => this.#drawn(),
      failed: (error) => this.#failed(error),
    });
    const { element: timeline } = this.#timeline.viewport;
    this.#toolbar = new Toolbar({
      toggleFollowing: () => this.#toggleFollowing(),
      seek: (what, isBack) => this.#moves.seek(what, isBack),
      download: (format) =>
        download(context, stream, { ...filterInForce(currentView()), format, timestamps: format === "text" }),
      report: (format) => download(context, stream, { format, at: this.#overview.run?.summary.last_seq || undefined }),
      findSources: () => this.#counts.findSources(),
      bearings: () => ({ ...this.#overview.run, inSight: this.#timeline.numberedInSight()[0]?.line.time }),
      leave: () => timeline.focus(),
    });
    this.#counts = new Counts(context, stream, this.#toolbar);
    this.#moves = new Moves(context, stream, this.#timeline, {
      moved: () => this.#noteSoon(),
      failed: (error) => this.#failed(error),
      lacksSearch: () => this.#toolbar.focusSearch(),
    });
    const { summary, chart } = this.#overview;
    const stage = h("div", { class: "stage" }, timeline, this.#toEnd);
    document.title = `${inert(stream)} · Tailspool`;
    const lines = h("div", { class: "lines" }, chart.element, this.#toolbar.element, this.#lost, stage);
    const columns = h("div", { class: "columns" }, summary.element, lines);
    context.shell.main.replaceChildren(this.#absence, summary.header, columns);
    context.signal.addEventListener("abort", () => clearTimeout(this.#noteTimer));
    timeline.focus();
  }

  /**
   * @param {View} view
   * @param {boolean} [afresh]
   */
  show(view, afresh) {
    clearTimeout(this.#noteTimer);
    this.#moves.stopSeeking();
    const filter = filterInForce(view);
    const isFiltered = isNarrowing(filter);
    const { rows, captions } = this.#timeline;
    const optionsKey = `${grepOf(view)} ${isFiltered}`;
    if (optionsKey !== this.#optionsKey) {
      rows.invalidate();
      rows.options = { ...rows.options, matcher: this.#matcherOf(view), isFiltered, isSearched: Boolean(filter.grep) };
    }
    this.#optionsKey = optionsKey;
    captions.busy = isFiltered ? "Searching" : "Loading";
    captions.start = isFiltered ? "Nothing earlier matches" : "Start of the stream";
    const unfiltered = h("a", { href: href({ stream: this.#stream }) }, "Show all lines");
    captions.empty = isFiltered
      ? placeholder("Nothing matches", unfiltered)
      : placeholder("No lines yet", "They appear here as they are recorded.");
    this.#toolbar.show(view);
    this.#overview.show(view);
    this.#counts.show(filterOf(view));
    const at = view.at ?? (view.line || view.time ? undefined : view.run);
    this.#timeline.show({ ...view, at }, filter, afresh);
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
    return patternMatcher(
      (texts) => this.#context.server.matches(grep, texts, signal),
      () => this.#timeline.paint(),
    );
  }

  /** @param {import("./run.js").Run | undefined} before */
  #runCame(before) {
    const { run, summary } = this.#overview;
    const view = currentView();
    const isAsOpened = !view.at && !view.line && !view.time;
    if (!before && isAsOpened && !isNarrowing(filterOf(view))) summary.offer();
    // A run that is still going is read at its end.
    const isAnother = run?.summary.first_seq !== before?.summary.first_seq;
    if (isAnother && isAsOpened && view.run && run?.summary.outcome === "running") {
      note(NO_POSITION);
      this.show(currentView());
    }
    this.#timeline.paint();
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
    if (isAnother) this.#counts.restart();
    else if (status.last_seq !== before?.last_seq) this.#counts.update();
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
    const advice = "It does not exist, or your token cannot access it. It will appear here when it is available. ";
    const why = ` ${inert(this.#overview.absence)}. If it is created again, it will appear here.`;
    const words = hasLines
      ? h("p", {}, h("strong", {}, "This stream is not available:"), why)
      : placeholder("No such stream", advice, h("a", { href: "#page=streams" }, "All streams"));
    this.#absence.classList.toggle("whole", !hasLines);
    fill(this.#absence, words);
  }

  /** @param {unknown} error */
  #failed(error) {
    if (isKind(error, "not_found")) {
      this.#overview.absence = error.message;
      return this.#showMissing();
    }
    if (!isKind(error, "invalid_input") || !error.message.startsWith("`grep`")) return this.#context.fail(error);
    const view = currentView();
    // The lines are still worth reading while the pattern is mended.
    this.show({ ...view, find: undefined });
    this.#toolbar.show(view);
    const why = explain(whyNoPattern(error.message));
    this.#toolbar.refuse(view.regex ? why : "This is too long to search for. Try a part of it.");
  }

  #drawn() {
    const { lines, feed, rows, viewport, isFollowing } = this.#timeline;
    const { sources } = this.#toolbar;
    for (const { source } of lines) if (source && sources.size < MAX_SOURCES_LISTED) sources.add(source);
    viewport.element.classList.toggle("one-source", sources.size < 2);
    this.#toolbar.showState(isFollowing, rows.element.querySelector(".utterance") !== null);
    const expectsNoneSoon = feed?.chunks.length && (!feed.hasOlder || rows.options.isFiltered);
    const sight = this.#timeline.numberedInSight();
    if (feed?.chunks.length) this.#overview.showRunOf(this.#recordOfRun(sight));
    fill(this.#lost, this.#whyUnmarked());
    if (this.#overview.status && (lines.length > 0 || expectsNoneSoon)) this.#overview.begin();
    if ((feed?.replacements ?? 0) > this.#replacements) this.#overview.readAnew();
    this.#replacements = feed?.replacements ?? 0;

    this.#overview.chart.showSight(sight[0]?.line.time, sight.at(-1)?.line.time);
    const later = (this.#overview.status?.last_seq ?? 0) - (sight.at(-1)?.line.lastSeq ?? Infinity);
    this.#toEnd.hidden = isFollowing || later <= 0 || (viewport.isAtEnd && !feed?.hasNewer);
    if (!this.#toEnd.hidden)
      fill(this.#toEnd, icon("end"), rows.options.isFiltered ? "To the end" : counted(later, "later record"));
  }

  /**
   * The run that is shown is that of the line that the address names, until the reader has scrolled away from it.
   * @param {Row[]} sight
   */
  #recordOfRun(sight) {
    const { line, run, at } = currentView();
    if (this.#timeline.isFollowing) return undefined;
    const named = line ?? this.#timeline.marked?.seq ?? run;
    const [first = 0, middle, last = 0] = [0, sight.length >> 1, -1].map((nth) => sight.at(nth)?.line.seq);
    const isInSight = named !== undefined && first <= named && named <= last;
    if (!at || isInSight) return named;
    const { top, isAtEnd } = this.#timeline.viewport;
    return (isAtEnd && at > 1 ? last : top === 0 ? first : middle) || at;
  }

  #whyUnmarked() {
    const { line } = currentView();
    const { gapInPlace, rows, marked } = this.#timeline;
    if (!line || !this.#overview.status || marked) return "";
    const { first_seq: first, last_seq: last } = this.#overview.status;
    if (line < first) return `This line is gone: retention has removed everything before line ${grouped(first)}.`;
    if (line > last) return `There is no line ${grouped(line)}: the stream ends at line ${grouped(last)}.`;
    return gapInPlace && !rows.options.isFiltered ? inert(`This line is gone: ${gapInPlace.text}.`) : "";
  }

  #noteSoon() {
    clearTimeout(this.#noteTimer);
    const noteNow = () => {
      const at = this.#timeline.numberedInSight()[0]?.line.seq ?? currentView().at ?? 1;
      note(this.#timeline.isFollowing ? NO_POSITION : { at });
    };
    const { at, line, time, run } = currentView();
    // Whether it follows must be right at once; the exact place can wait.
    if (this.#timeline.isFollowing === Boolean(at || line || time || run)) noteNow();
    this.#noteTimer = setTimeout(noteNow, NOTE_AFTER_MS);
  }

  #toggleFollowing() {
    if (this.#timeline.isFollowing) this.#timeline.pause();
    else go(NO_POSITION);
  }
}

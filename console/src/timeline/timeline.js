// The timeline: it shows a feed, loads what the reader nears, and lets go of what is far out of sight.
//
// It either follows the end, is pinned to the line that it was sent to, or stays where the reader scrolled.

import { BEFORE_RESIZE, fill, h } from "../dom.js";
import { sleep, within } from "../pacing.js";
import { isAbort } from "../server.js";
import { Readings } from "./conversation.js";
import { Feed } from "./feed.js";
import { Rows } from "./rows.js";
import { MAX_CHUNKS, trim } from "./trim.js";
import { Viewport } from "./viewport.js";

/** @import { Query } from "../../../clients/typescript/src/index.js" */
/** @import { View } from "../address.js" */
/** @import { LogLine } from "./lines.js" */

/**
 * @typedef {object} Listener
 * @property {() => void} moved By the reader.
 * @property {() => void} drawn
 * @property {(error: unknown) => void} failed
 */

/** In screens beyond what is in sight. */
const LOAD_WITHIN = 1.5;
/** Between the paints of a follower. A lone line does not wait. */
const LEAST_PAINT_GAP_MS = 100;
/** Lines wait this long for their readings, highlights and Markdown, rather than flash without. */
const ANSWER_TIMEOUT_MS = 500;

export class Timeline {
  /** @type {LogLine[]} As last shown. */
  lines = [];
  /** @type {Feed | undefined} */
  feed;
  isFollowing = false;
  /** Words for the two ends and for no lines, which the page knows best. */
  captions = { busy: "Loading", start: "", end: "", empty: h("div") };
  #context;
  #stream;
  #listener;
  #edges = { older: h("div", { class: "edge" }), newer: h("div", { class: "edge" }) };
  #lifetime = new AbortController();
  #filterKey = "";
  /** @type {AbortController | undefined} */
  #following;
  /** @type {Readings | undefined} */
  #readings;
  /** @type {View} */
  #view = {};
  #isPinned = false;
  /** @type {Set<string>} What is being loaded. */
  #loading = new Set();
  #painting = { isBusy: false, isDue: false };

  /**
   * @param {import("../main.js").Context} context
   * @param {import("./row.js").RowOptions} options
   * @param {Listener} listener
   */
  constructor(context, options, listener) {
    this.#context = context;
    this.#stream = options.stream;
    this.#listener = listener;
    this.rows = new Rows(options, () => this.paint());
    this.viewport = new Viewport(this.rows, (isUp) => this.#readerMoved(isUp));
    this.viewport.element.append(this.#edges.older, this.rows.element, this.#edges.newer);
    const { signal } = context;
    const resized = new ResizeObserver(() => this.paint());
    resized.observe(this.viewport.element);
    signal.addEventListener("abort", () => resized.disconnect());
    // Or the last resize, if no frame has come since, would pass for the reader's scrolling.
    addEventListener(BEFORE_RESIZE, () => this.viewport.notice(), { signal });
    document.addEventListener("visibilitychange", () => this.#keepFollowing(), { signal });
    document.addEventListener("selectionchange", () => this.#hasSelection() && this.pause(), { signal });
    const pauseOnButton = (/** @type {Event} */ { target }) =>
      target instanceof Element && target.closest("button") && this.pause();
    this.rows.element.addEventListener("click", pauseOnButton, true);
  }

  /** The line that the address names, if it is held. */
  get marked() {
    const named = this.#named;
    const { line } = this.#view;
    if (line) return (named?.seq ?? 0) <= line ? named : undefined;
    const isAtEdge = this.feed?.hasOlder && named === this.lines.find(({ seq }) => seq);
    return isAtEdge ? undefined : named;
  }

  /** The gap that stands where the line that the address names would. */
  get gapInPlace() {
    const named = this.#view.line && !this.marked ? this.#named : undefined;
    const before = named && this.lines[this.lines.indexOf(named) - 1];
    return before?.kind === "gap" && !before.seq ? before : undefined;
  }

  /** Or else the first that is held after it. */
  get #named() {
    const { line, time } = this.#view;
    if (line || !time) return this.#lineAt(line);
    return this.lines.find((own) => own.time && Date.parse(own.time) >= Date.parse(time));
  }

  /**
   * @param {View} view
   * @param {Query} filter
   * @param {boolean} [afresh] Even if the place is held.
   */
  show(view, filter, afresh = false) {
    const { at, line, time } = view;
    const [seq, filterKey] = [at ?? line, JSON.stringify(filter)];
    const isHeld = seq ? this.lines.some((own) => own.seq === seq) : !time && this.feed?.hasNewer === false;
    const keepsFeed = !afresh && filterKey === this.#filterKey && isHeld;
    [this.#view, this.#filterKey] = [view, filterKey];
    this.isFollowing = !seq && !time;
    if (this.isFollowing && this.#hasSelection()) getSelection()?.removeAllRanges();
    // A line that is clicked stays under the pointer.
    const inSight = keepsFeed && !at ? this.viewport.inSight().slice(1, -1) : [];
    const isInSight = inSight.some((row) => row.line.seq === line);
    this.#isPinned = !this.isFollowing && !isInSight;
    if (!keepsFeed) this.#open(filter, seq ? { from: seq } : time ? { since: time } : undefined);
    this.#keepFollowing();
    this.paint();
  }

  /** The rows in sight that stand for a record. */
  numberedInSight() {
    return this.viewport.inSight().filter((row) => row.line.seq);
  }

  /** Stays where it is. */
  pause() {
    if (!this.isFollowing && !this.#isPinned) return;
    this.isFollowing = this.#isPinned = false;
    this.#keepFollowing();
    this.#listener.moved();
    this.paint();
  }

  /** @param {boolean} wasMissing The stream has changed, or is there again. */
  expectNewer(wasMissing) {
    if (wasMissing) this.#loading.clear();
    if (this.feed && !this.isFollowing) this.feed.hasNewer = true;
    this.paint();
  }

  /** Shows the feed as it is soon. Calls that come meanwhile are answered together, and a flood gets half the time. */
  async paint() {
    const painting = this.#painting;
    painting.isDue = true;
    if (painting.isBusy) return;
    painting.isBusy = true;
    while (painting.isDue && !this.#context.signal.aborted) {
      await new Promise(requestAnimationFrame);
      painting.isDue = false;
      const [feed, lines] = [this.feed, this.feed?.take() ?? []];
      await this.#read(lines);
      await this.#prepare(feed, lines);
      const started = performance.now();
      if (feed === this.feed && !this.#context.signal.aborted) this.#draw(lines);
      await sleep(Math.max(performance.now() - started, this.isFollowing && lines.length > 0 ? LEAST_PAINT_GAP_MS : 0));
    }
    painting.isBusy = false;
  }

  /**
   * @param {Query} filter
   * @param {{from?: number, since?: string}} [start]
   */
  #open(filter, start) {
    const { server, signal } = this.#context;
    this.#lifetime.abort();
    this.#lifetime = within(signal);
    const lifetime = this.#lifetime.signal;
    const shown = { source: filter.source };
    const newReadings = () => new Readings((lines) => server.conversation(this.#stream, lines, shown, lifetime));
    let replacements = 0;
    const feed = new Feed(server.client, this.#stream, { ...filter, signal: lifetime }, () => {
      if (feed.replacements !== replacements) {
        [replacements, this.#readings] = [feed.replacements, newReadings()];
        this.rows.invalidate();
      }
      this.#keepFollowing();
      this.paint();
    });
    this.feed = feed;
    this.#readings = newReadings();
    this.#loading = new Set();
    this.lines = [];
    this.rows.invalidate();
    this.#load("start", async () => {
      await feed.open(start);
      if (!start && feed.hasOlder) this.#load("older", () => feed.loadOlder());
    });
  }

  #keepFollowing() {
    const isWanted = this.isFollowing && !document.hidden;
    if (!isWanted) this.#following?.abort();
    if (!isWanted || !this.feed?.chunks.length || this.#following?.signal.aborted === false) return;
    this.#following = within(this.#lifetime.signal);
    this.feed.follow(this.#following.signal).catch((error) => isAbort(error) || this.#listener.failed(error));
  }

  /**
   * One of each name at a time. After a failure there is no other, until the stream is back or opened again.
   * @param {string} name
   * @param {() => Promise<void>} work
   */
  async #load(name, work) {
    const loading = this.#loading;
    if (loading.has(name)) return;
    loading.add(name);
    try {
      await work();
      loading.delete(name);
      this.paint();
    } catch (error) {
      if (!isAbort(error)) this.#listener.failed(error);
    }
  }

  /** @param {LogLine[]} lines */
  async #read(lines) {
    const readings = this.#readings;
    if (!readings || this.#view.raw || this.#loading.has("readings") || readings.missing(lines).length === 0) return;
    const reading = this.#load("readings", async () => {
      for (let missing; (missing = readings.missing(lines)).length > 0;) await readings.fetch(missing);
    });
    await Promise.race([reading, sleep(ANSWER_TIMEOUT_MS)]);
  }

  /**
   * @param {Feed | undefined} feed That the lines are from.
   * @param {LogLine[]} lines
   */
  async #prepare(feed, lines) {
    const { matcher, actions } = this.rows.options;
    const readings = this.#view.raw ? undefined : this.#readings;
    if (!matcher?.queue && !lines.some((line) => readings?.of(line))) return;
    const timeout = sleep(ANSWER_TIMEOUT_MS);
    // The first highlights may turn an agent's line into JSON, which needs highlights of its own.
    for (let round = 0; round < (matcher?.queue ? 2 : 1) && feed === this.feed; round++) {
      this.rows.prepare(lines, readings);
      await Promise.race([actions.markdown.queue.pending, timeout]);
      await Promise.race([matcher?.queue?.pending, timeout]);
    }
  }

  /** @param {LogLine[]} lines */
  #draw(lines) {
    const { viewport, rows, feed, captions } = this;
    viewport.notice();
    this.lines = lines;
    const [hasOlder, hasNewer] = [feed?.hasOlder ?? false, feed?.hasNewer ?? false];
    const isOpening = !feed?.chunks.length;
    const busy = () => h("span", { class: "busy" }, captions.busy);
    viewport.holding(() => {
      rows.show(lines, this.#view.raw ? undefined : this.#readings, this.marked);
      if (rows.all.length > 0) {
        fill(this.#edges.older, hasOlder ? busy() : captions.start);
        fill(this.#edges.newer, hasNewer && !this.isFollowing ? busy() : captions.end);
      } else {
        const isBusy = isOpening || hasOlder || hasNewer;
        fill(this.#edges.older, isBusy ? h("p", { class: "placeholder" }, busy()) : captions.empty);
        fill(this.#edges.newer);
      }
    });
    viewport.element.ariaBusy = String(isOpening || (rows.all.length === 0 && (hasOlder || hasNewer)));
    if (this.isFollowing) viewport.scrollTo(viewport.element.scrollHeight);
    else if (this.#isPinned) this.#goToPin();
    const isHeldBySelection = this.#hasSelection() && (feed?.chunks.length ?? 0) <= MAX_CHUNKS;
    if (feed && !isHeldBySelection && trim(feed, this)) this.paint();
    this.#loadNear();
    this.#listener.drawn();
  }

  #goToPin() {
    const { at } = this.#view;
    const { viewport, rows, lines } = this;
    const wanted = at ? this.#lineAt(at) : this.#named;
    const later = new Set(wanted ? lines.slice(lines.indexOf(wanted)) : []);
    const top = rows.all.find((row) => later.has(row.line))?.element.offsetTop ?? viewport.element.scrollHeight;
    // A gap has no number, and would be just out of sight.
    viewport.scrollTo(at === 1 ? 0 : top - (at ? 0 : viewport.height / 3));
  }

  /** @param {number} [seq] It may be a later part's, or one that is gone or filtered out. */
  #lineAt(seq) {
    if (!seq) return undefined;
    return this.lines.find((line) => line.seq === seq) ?? this.lines.find((line) => (line.lastSeq ?? 0) >= seq);
  }

  #loadNear() {
    const { feed, viewport } = this;
    // What has been loaded must be shown before it is known whether more is needed.
    if (!feed || feed.hasUnseenPage) return;
    // Where many lines make few rows, loading for one end would only take from the other.
    const margin = feed.chunks.length < MAX_CHUNKS ? LOAD_WITHIN * viewport.height : 1;
    if (feed.hasOlder && viewport.top < margin) this.#load("older", () => feed.loadOlder());
    if (feed.hasNewer && !this.isFollowing && viewport.below < margin) this.#load("newer", () => feed.loadNewer());
  }

  /** @param {boolean} isUp */
  #readerMoved(isUp) {
    const hasArrived = !isUp && this.viewport.isAtEnd && this.feed?.hasNewer === false && !this.#hasSelection();
    this.isFollowing = hasArrived || (this.isFollowing && !isUp);
    this.#isPinned = false;
    if (this.isFollowing) this.#view = { ...this.#view, line: undefined, time: undefined };
    this.#keepFollowing();
    this.#listener.moved();
    this.paint();
  }

  #hasSelection() {
    const selection = getSelection();
    return selection?.isCollapsed === false && this.rows.element.contains(selection.anchorNode);
  }
}

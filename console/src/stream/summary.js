// What happened, from the server's summary. Each item is a link to its line.

import { href } from "../address.js";
import { fill, h, morph } from "../dom.js";
import { counted, duration, grouped } from "../format.js";
import { remember, setting } from "../settings.js";
import { inert } from "../text/controls.js";
import { literal } from "../text/rich.js";

/** @typedef {{text: string, seq: number}} Quote */
/** @typedef {{path: string, added: number, removed: number, seq: number}} Change */

/**
 * @typedef {object} Summary As docs/summary.md has it.
 * @property {string} [outcome]
 * @property {string} [command]
 * @property {string} [cwd]
 * @property {Quote} [prompt]
 * @property {{commits?: {id: string, subject: string, seq: number}[], changes?: Change[]}} [git]
 * @property {number} [first_seq]
 * @property {number} [duration_ms]
 * @property {number} [attempts]
 * @property {(Quote & {attempt: number, duration_ms?: number})[]} [endings]
 * @property {{cause: string, text?: string, seq?: number}} [diagnosis]
 * @property {(Quote & {count: number})[]} [errors]
 * @property {(Quote & {count: number})[]} [warnings]
 * @property {{calls: string[], count: number, seq: number}[]} [loops]
 * @property {number} [tool_calls]
 * @property {{name: string, calls: number, failed?: number, seq: number, last_failure?: Quote}[]} [tools]
 * @property {{name: string, input?: string, duration_ms: number, seq: number}[]} [slowest]
 * @property {{path: string, edits: number, seq: number}[]} [files]
 * @property {{host: string, count: number, seq: number}[]} [denied_hosts]
 * @property {number} [input_tokens]
 * @property {number} [output_tokens]
 * @property {number} [cost_usd]
 * @property {boolean} [cost_estimated]
 * @property {number} [usage_seq]
 * @property {{count: number, seq: number}} [masked]
 * @property {{count: number, seq: number}} [unreadable]
 * @property {number} [withheld]
 * @property {{reason: string, count: number, lost?: number, seq?: number}[]} [gaps]
 * @property {Quote} [last_message]
 * @property {Quote[]} [last_lines]
 * @property {Record<string, number>} [omitted]
 * @property {string[]} [partial_reasons]
 */
/** @typedef {[seq: number | undefined, figure: string, text: string, tone?: string]} Entry */

/** The others are scrolled to. */
const ENTRIES_IN_SIGHT = 3;
/** @type {Record<string, string>} */
const WHY_PARTIAL = {
  gaps: "records are missing",
  withheld: "content is withheld",
  no_totals: "an attempt gave no totals",
  no_price: "a model has no price",
  not_understood: "some of the agent's JSON is not understood",
  session_not_found: "the agent's session was not found",
  git: "not all of the repository's changes were read",
  too_varied: "rare items were let go",
  out_of_time: "the middle of the stream was not read",
};

export class SummaryPanel {
  #stream;
  #headline = h("div", { class: "headline" }, h("span", { class: "busy" }, "Reading the run"));
  #sections = h("div", { class: "sections" });
  #lists = h("div", { class: "lists", id: "lists" }, this.#sections);
  #button = h("button", { class: "disclose", "aria-controls": "lists", title: "Summary (s)" }, "Summary");
  element = h("section", { class: "summary", "aria-label": "Summary" });

  /** @param {string} stream */
  constructor(stream) {
    this.#stream = stream;
    this.#button.addEventListener("click", () => this.toggle());
    this.element.append(h("header", {}, this.#button, this.#headline), this.#lists);
    const hasRoom = matchMedia("(min-width: 720px) and (min-height: 600px)").matches;
    this.#setOpen(setting("summary") ? setting("summary") === "open" : hasRoom);
  }

  toggle() {
    this.#setOpen(Boolean(this.#lists.hidden));
    remember("summary", this.#lists.hidden ? "closed" : "open");
  }

  /** @param {Summary} summary */
  show(summary) {
    const { outcome, diagnosis, duration_ms, attempts = 0, input_tokens, output_tokens, cost_usd, usage_seq } = summary;
    const tokens =
      input_tokens !== undefined && `${grouped(input_tokens)} tokens in, ${grouped(output_tokens ?? 0)} out`;
    const dollars = cost_usd?.toFixed(cost_usd < 1 ? 4 : 2);
    const cost = dollars && `${summary.cost_estimated ? "about " : ""}$${dollars}`;
    const usage = [tokens, cost].filter(Boolean).join(", ");
    const why = summary.partial_reasons?.map((reason) => WHY_PARTIAL[reason] ?? reason).join("; ");
    // The outcome beside it has said the first words.
    const cause = diagnosis?.text?.replace(/^gave up \(\w+\): /, "") ?? diagnosis?.cause;
    const headline = h(
      "div",
      { class: "headline" },
      outcome && h("strong", { class: `outcome ${outcome}` }, outcome.replace("_", " ")),
      cause && this.#link(diagnosis?.seq, { class: "diagnosis", title: inert(cause) }, literal(cause)),
      !!duration_ms && h("span", {}, duration(duration_ms)),
      attempts > 1 && h("span", {}, counted(attempts, "attempt")),
      usage && this.#link(usage_seq, {}, usage),
      summary.command && this.#link(summary.first_seq, { class: "command" }, literal(summary.command)),
      why && h("span", { class: "partial", title: why }, `Figures may be low: ${why}`),
    );
    morph(this.#headline, headline);
    const sections = listsOf(summary).filter(([, , entries]) => entries?.length);
    const elements = sections.map(([title, key, entries = []]) => {
      const omitted = key === "last_lines" ? 0 : summary.omitted?.[key];
      const rest = omitted ? h("li", { class: "dim" }, `and ${grouped(omitted)} more`) : undefined;
      const count = entries.length > ENTRIES_IN_SIGHT && ` · ${grouped(entries.length + (omitted ?? 0))}`;
      const list = h("ul", {}, ...entries.map((entry) => this.#item(entry)), rest);
      return h("section", { class: key }, h("h2", {}, title, count), list);
    });
    morph(this.#sections, h("div", { class: "sections" }, ...elements));
    this.#sections.style.columnCount = String(elements.length || 1);
  }

  /** @param {string} why */
  refuse(why) {
    fill(this.#headline, h("span", { class: "diagnosis refusal", title: why }, why));
  }

  /** @param {boolean} isOpen */
  #setOpen(isOpen) {
    this.#lists.hidden = !isOpen;
    this.#button.ariaExpanded = String(isOpen);
  }

  /** @param {Entry} entry */
  #item([seq, figure, text, tone]) {
    const lead = figure && h("span", { class: `figure ${tone ?? ""}` }, figure);
    return h("li", {}, this.#link(seq, { title: inert(text) }, lead, " ", h("span", { class: "text" }, literal(text))));
  }

  /**
   * @param {number | undefined} seq
   * @param {import("../dom.js").Attributes} attributes
   * @param {...import("../dom.js").Child} children
   */
  #link(seq, attributes, ...children) {
    return h("a", { ...attributes, href: seq ? href({ stream: this.#stream, line: seq }) : undefined }, ...children);
  }
}

/**
 * @param {Summary} summary
 * @returns {[title: string, key: string, entries?: Entry[]][]}
 */
function listsOf(summary) {
  const { endings, errors, loops, warnings, tools, slowest, files, git, denied_hosts } = summary;
  const { masked, unreadable, withheld, gaps = [], cwd } = summary;
  // Of a running stream they would only lag behind the timeline.
  const lastLines = summary.outcome === "running" ? [] : (summary.last_lines ?? []).slice(0, ENTRIES_IN_SIGHT);
  const times = (/** @type {number} */ count) => `${grouped(count)}×`;
  /** @type {(quote?: Quote) => Entry[] | undefined} */
  const quoting = (quote) => quote && [[quote.seq, "", quote.text]];
  /** @type {(Entry | false | 0 | undefined)[]} */
  const notes = [
    ...gaps.map(({ seq, count, reason, lost }) => {
      const text = `gap: ${reason.replace("_", " ")}${lost ? `, ${counted(lost, "record")} lost` : ""}`;
      return /** @type {Entry} */ ([seq, times(count), text, "warn"]);
    }),
    masked && [masked.seq, times(masked.count), "secret masked"],
    unreadable && [unreadable.seq, times(unreadable.count), "broken JSON"],
    withheld && [undefined, times(withheld), "record withheld"],
  ];
  /** @type {Entry[] | undefined} */
  const attempts = endings?.map(({ seq, attempt, text, duration_ms: ms }) => {
    return [seq, `#${attempt}`, ms === undefined ? text : `${duration(ms)}, ${text}`];
  });
  /** @type {Entry[] | undefined} */
  const used = tools?.map(({ seq, name, calls, failed, last_failure: last }) => {
    const text = failed ? `${name}, ${grouped(failed)} failed${last ? `: ${last.text}` : ""}` : name;
    return [last?.seq ?? seq, times(calls), text, failed ? "error" : ""];
  });
  /** @type {Entry[] | undefined} */
  const slow = slowest?.map((it) => [it.seq, duration(it.duration_ms), `${it.name} ${relative(it.input ?? "", cwd)}`]);
  return [
    ["Attempts", "endings", attempts],
    ["Asked", "prompt", quoting(summary.prompt)],
    ["Errors", "errors", errors?.map(({ seq, count, text }) => [seq, times(count), text, "error"])],
    ["Loops", "loops", loops?.map(({ seq, count, calls }) => [seq, times(count), calls.join(" → "), "warn"])],
    ["Last message", "last_message", quoting(summary.last_message)],
    ["Tools", "tools", used],
    ["Warnings", "warnings", warnings?.map(({ seq, count, text }) => [seq, times(count), text, "warn"])],
    ["Denied hosts", "denied_hosts", denied_hosts?.map(({ seq, count, host }) => [seq, times(count), host, "warn"])],
    ["Commits", "commits", git?.commits?.map(({ seq, id, subject }) => [seq, id.slice(0, 7), subject])],
    ["Changes", "changes", git?.changes?.map(({ seq, added, removed, path }) => [seq, `+${added} -${removed}`, path])],
    ["Files edited", "files", files?.map(({ seq, edits, path }) => [seq, times(edits), relative(path, cwd)])],
    ["Slowest calls", "slowest", slow],
    ["Last lines", "last_lines", lastLines.toReversed().map(({ seq, text }) => [seq, "", text])],
    ["In the record", "gaps", notes.filter((note) => Array.isArray(note))],
  ];
}

/**
 * @param {string} path
 * @param {string} [directory]
 */
function relative(path, directory) {
  return (directory && path.startsWith(`${directory}/`) && path.slice(directory.length + 1)) || path;
}

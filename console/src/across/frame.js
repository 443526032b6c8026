// What the pages across runs share: the filters, and the notes on what an answer leaves out or why there is none.

import { filtersOf, href } from "../address.js";
import { fill, h, placeholder } from "../dom.js";
import { counted } from "../format.js";
import { showPages } from "../list/tabs.js";
import { within } from "../pacing.js";
import { explain, isUnknownToken } from "../server.js";
import { inert } from "../text/controls.js";
import { Filters, queryOf } from "./filters.js";

/** @import { Coverage, RunsQuery } from "../../../clients/typescript/src/index.js" */
/** @import { View } from "../address.js" */

export class Frame {
  /** How much the answer holds. */
  count = h("span", { class: "amount", role: "status" });
  /** @type {AbortController | undefined} */
  #asking;
  #context;
  #filters;
  #content;
  #notes = h("p", { class: "coverage", role: "status" });
  #refusal = h("div", { role: "alert" });

  /**
   * @param {import("../main.js").Context} context
   * @param {HTMLElement} content
   * @param {...HTMLElement} controls They stand before the filters.
   */
  constructor(context, content, ...controls) {
    this.#context = context;
    this.#content = content;
    this.#filters = new Filters(context);
    const toolbar = h("div", { class: "toolbar across" }, ...controls, ...this.#filters.elements, this.count);
    context.shell.main.replaceChildren(toolbar, this.#notes, this.#refusal, content);
  }

  /**
   * Ends the question before.
   * @param {View} view
   * @returns {RunsQuery & {signal: AbortSignal}}
   */
  begin(view) {
    showPages(this.#context.shell, view);
    this.#filters.show(view);
    this.#content.hidden = false;
    for (const part of [this.#refusal, this.#notes, this.count]) fill(part);
    this.#asking?.abort();
    this.#asking = within(this.#context.signal);
    return { ...queryOf(view), signal: this.#asking.signal };
  }

  /** @param {View} view */
  redraw(view) {
    this.#filters.show(view);
  }

  /**
   * The controls stay, since it is mostly one of them that must change.
   * @param {unknown} error
   * @param {AbortSignal} signal Of the question.
   */
  refuse(error, signal) {
    if (signal.aborted) return;
    if (isUnknownToken(error)) return this.#context.fail(error);
    this.#asking?.abort();
    this.#content.hidden = true;
    const again = h("button", { click: () => dispatchEvent(new PopStateEvent("popstate")) }, "Try again");
    const words = placeholder("The query failed", inert(explain(error)));
    words.append(again);
    this.#refusal.replaceChildren(words);
  }

  /**
   * @param {Coverage} coverage
   * @param {string} lead Says what the shortfall means for this page.
   * @param {...(string | false)} more Sentences.
   */
  showCoverage(coverage, lead, ...more) {
    const { runs_with_gaps, removed_streams, withheld_records, unreadable_streams, unread_streams } = coverage;
    const missing = [
      withheld_records > 0 && `${counted(withheld_records, "record")} of content, which your token may not see`,
      runs_with_gaps > 0 && `the gaps in ${counted(runs_with_gaps, "run")}`,
      removed_streams > 0 && counted(removed_streams, "removed stream"),
      unreadable_streams > 0 && counted(unreadable_streams, "unreadable stream"),
    ].filter(Boolean);
    fill(
      this.#notes,
      unread_streams > 0 && h("span", { class: "busy" }, `Still reading ${counted(unread_streams, "stream")}. `),
      missing.length > 0 && `${lead}: ${missing.join("; ")}. `,
      ...more.map((sentence) => sentence && `${sentence} `),
    );
  }
}

/**
 * For an answer that is empty.
 * @param {View} view
 * @param {string} noneMatches The title, if there are filters.
 * @param {Parameters<typeof placeholder>} otherwise
 */
export function nothingFound(view, noneMatches, ...otherwise) {
  if (href(filtersOf(view)) === href({})) return placeholder(...otherwise);
  const unfiltered = Object.fromEntries(Object.keys(filtersOf(view)).map((key) => [key, undefined]));
  return placeholder(noneMatches, h("a", { href: href({ ...view, ...unfiltered }) }, "Clear the filters"));
}

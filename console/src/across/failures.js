// What goes wrong, grouped across runs. A group leads to its runs, and to its latest line.

import { currentView, filtersOf, go, href } from "../address.js";
import { fill, h } from "../dom.js";
import { counted, grouped } from "../format.js";
import { PAGE_KEYS } from "../list/tabs.js";
import { Table, headers } from "../list/table.js";
import { inert } from "../text/controls.js";
import { literal } from "../text/rich.js";
import { failureText, minor, when } from "./cells.js";
import { Frame, nothingFound } from "./frame.js";
import { PagedAnswer } from "./paged.js";

/** @import { FailureGroup } from "../../../clients/typescript/src/index.js" */

const REFRESH_MS = 5000;
const KINDS = { cause: "Ended a run", error: "Error", tool: "Failed call" };

export class FailuresPage {
  #client;
  #table;
  #frame;
  /** @type {PagedAnswer<FailureGroup> | undefined} */
  #answer;

  /** @param {import("../main.js").Context} context */
  constructor(context) {
    const columns = headers("Seen in", "Failure", "First seen", "Last seen");
    const keyOf = (/** @type {FailureGroup} */ group) => group.id;
    const layout = { name: "Failures", className: "failure-list", headers: columns, keyOf, cellsOf };
    this.#client = context.server.client;
    this.#table = new Table(layout, context.signal);
    this.#frame = new Frame(context, this.#table.element);
    /** @type {import("../keys.js").Binding[]} */
    this.bindings = [[["/"], "Search", () => go({ page: "search" })], ...this.#table.bindings, ...PAGE_KEYS];
    this.#table.takeFocus();
  }

  /** @param {import("../address.js").View} view */
  show(view) {
    const frame = this.#frame;
    const query = frame.begin(view);
    const advice = "Errors, failed tool calls and the causes of failed runs are grouped here.";
    this.#answer = new PagedAnswer(this.#table, {
      read: async (page) => {
        const { failures, ...rest } = await this.#client.failures({ ...query, ...page });
        return { items: failures, ...rest };
      },
      onAnswer: ({ items, cursor, coverage }) => {
        fill(frame.count, cursor ? `The ${grouped(items.length)} most common` : counted(items.length, "kind"));
        frame.showCoverage(coverage, "Not counted");
      },
      onRefusal: (error) => frame.refuse(error, query.signal),
      whyEmpty: () => nothingFound(view, "No failure in the runs that match", "No failures", advice),
      busy: "Loading failures",
      refreshMs: REFRESH_MS,
      signal: query.signal,
    });
  }

  redraw() {
    this.#frame.redraw(currentView());
    this.#answer?.redraw();
  }
}

/** @param {FailureGroup} group */
function cellsOf({ id, kind, text, tool, runs, count, first_seen, last_seen, stream, seq }) {
  const words = failureText({ kind, text });
  const toRuns = href({ ...filtersOf(currentView()), failure: id });
  const latest = h("a", { href: href({ stream, line: seq }) }, `Latest in ${stream}`);
  const what = h("span", { class: `kind of-${kind}` }, KINDS[kind], tool && ` of ${inert(tool)}`);
  return [
    [h("strong", {}, counted(runs, "run")), " ", minor(counted(count, "time"))],
    [h("a", { class: "name typed", href: toRuns, title: inert(words) }, literal(words)), minor(what, " ", latest)],
    ...[first_seen, last_seen].map(when).map(([minute, day]) => [day, " ", minor(minute)]),
  ];
}

// The home page: the runs, newest first, kept current.

import { currentView, go, href } from "../address.js";
import { fill, h } from "../dom.js";
import { compact, counted, roundDollars, duration, grouped } from "../format.js";
import { PAGE_KEYS } from "../list/tabs.js";
import { Table, headers } from "../list/table.js";
import { inert } from "../text/controls.js";
import { literal } from "../text/rich.js";
import { causeInWords, failureText, keyOfRun, minor, oneLine, outcomeBadge, repoName, runLink, when } from "./cells.js";
import { ownLabels, withLabel } from "./filters.js";
import { Frame, nothingFound } from "./frame.js";
import { PagedAnswer } from "./paged.js";
import { tokensOf } from "./series.js";

/** @import { Run, RunsQuery } from "../../../clients/typescript/src/index.js" */
/** @import { View } from "../address.js" */

const REFRESH_MS = 2000;
const MAX_LABELS = 4;
const WITHHELD = "Your token may not see content, so prompts and paths are hidden.";

export class RunsPage {
  #context;
  #table;
  #frame;
  #failure = h("p", { class: "in-common" });
  /** @type {PagedAnswer<Run> | undefined} */
  #answer;

  /** @param {import("../main.js").Context} context */
  constructor(context) {
    const columns = headers("Started", "Outcome", "Asked", "Agent", "Repository", "Took", "Cost");
    const layout = { name: "Runs", className: "run-list", headers: columns, keyOf: keyOfRun, cellsOf };
    this.#context = context;
    this.#table = new Table(layout, context.signal);
    this.#frame = new Frame(context, this.#table.element);
    this.#table.element.before(this.#failure);
    /** @type {import("../keys.js").Binding[]} */
    this.bindings = [[["/"], "Search", () => go({ page: "search" })], ...this.#table.bindings, ...PAGE_KEYS];
    this.#table.takeFocus();
  }

  /** @param {View} view */
  show(view) {
    const frame = this.#frame;
    const query = frame.begin(view);
    /** @param {unknown} error */
    const onRefusal = (error) => frame.refuse(error, query.signal);
    fill(this.#failure);
    if (view.failure) this.#nameFailure(query).catch(onRefusal);
    this.#answer = new PagedAnswer(this.#table, {
      read: async (page) => {
        const { runs, ...rest } = await this.#context.server.client.runs({ ...query, ...page });
        return { items: runs, ...rest };
      },
      onAnswer: ({ items, cursor, coverage }) => {
        fill(frame.count, cursor ? `The latest ${grouped(items.length)} runs` : counted(items.length, "run"));
        // A run with gaps is listed all the same, and its cost says that it may be low.
        frame.showCoverage(
          { ...coverage, runs_with_gaps: 0 },
          "Not shown",
          this.#context.server.lacksContent && WITHHELD,
        );
      },
      onRefusal,
      whyEmpty: () => whyEmpty(view),
      busy: "Loading runs",
      refreshMs: REFRESH_MS,
      signal: query.signal,
    });
  }

  redraw() {
    this.#frame.redraw(currentView());
    this.#answer?.redraw();
  }

  /** @param {RunsQuery} query */
  async #nameFailure(query) {
    const { failures } = await this.#context.server.client.failures(query);
    const group = failures.find(({ id }) => id === query.failure);
    if (!group) return;
    const text = group.tool ? `${group.tool}: ${failureText(group)}` : failureText(group);
    const link = h("a", { href: href({ stream: group.stream, line: group.seq }) }, literal(text));
    fill(this.#failure, h("strong", {}, "Runs with this failure "), link);
  }
}

/** @param {View} view */
function whyEmpty(view) {
  return nothingFound(
    view,
    "No run matches",
    "No runs yet",
    "Runs that your token can access appear here as they start. Record one with ",
    h("code", {}, "tailspool run -- COMMAND"),
    ", or import your agents' saved sessions with ",
    h("code", {}, "tailspool collect agents"),
    ".",
    h("a", { href: href({ page: "streams" }) }, "Other streams"),
  );
}

/** @param {Run} run */
function cellsOf(run) {
  const { stream, outcome, started, cause, exit_code, attempts = 0, agent, repo, branch, tool_calls } = run;
  const tookMs = outcome === "running" && started ? Math.max(0, Date.now() - Date.parse(started)) : run.duration_ms;
  const why = cause ? causeInWords(cause) : !!exit_code && `exit ${exit_code}`;
  const ending = inert([why, attempts > 1 && counted(attempts, "attempt")].filter(Boolean).join(", "));
  const tokens = tokensOf(run);
  const [minute, day] = started ? when(started) : [];
  const none = () => h("span", { class: "none" }, "–");
  return [
    [minute, " ", minor(day)],
    [outcomeBadge(run), ending && minor(h("span", { title: ending }, ending))],
    [runLink(run), minor(Boolean(run.prompt ?? run.command) && stream, ...labelLinks(run))],
    [agent ? inert(agent) : none(), !!tool_calls && minor(counted(tool_calls, "call"))],
    [repo ? h("span", { title: inert(repo) }, repoName(repo)) : none(), branch && minor(inert(branch))],
    [tookMs !== undefined && duration(tookMs)],
    [costOf(run) ?? none(), tokens > 0 && minor(`${compact(tokens)} tokens`)],
  ];
}

/** @param {Run} run */
function costOf({ cost_usd, cost_estimated, partial_reasons = [] }) {
  if (cost_usd === undefined) return undefined;
  // Neither of these takes anything from the cost.
  const isLow = partial_reasons.some((reason) => !["withheld", "git", "too_varied"].includes(reason));
  const title = [cost_estimated && "Estimated from list prices.", isLow && "It may be higher; see the run's page."];
  const text = `${cost_estimated ? "~" : ""}${roundDollars(cost_usd)}${isLow ? "+" : ""}`;
  return h("span", { title: title.filter(Boolean).join(" ") || undefined }, text);
}

/** @param {Run} run */
function labelLinks(run) {
  const view = currentView();
  // A collected session is labelled with what the other columns say.
  const repeated = [`agent=${run.agent}`, `branch=${run.branch}`, `project=${repoName(run.repo ?? "")}`];
  const shown = ownLabels(run)
    .filter((label) => !repeated.includes(label))
    .slice(0, MAX_LABELS);
  return shown.flatMap((label) => {
    const address = href({ ...view, label: withLabel(view.label ?? [], label) });
    return [" ", h("a", { class: "label", href: address, tabindex: -1 }, inert(oneLine(label)))];
  });
}

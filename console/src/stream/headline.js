// How a run ended and what it took, in one line.

import { href } from "../address.js";
import { h } from "../dom.js";
import { compact, counted, dollars, duration, grouped, moment } from "../format.js";
import { inert } from "../text/controls.js";
import { literal } from "../text/rich.js";

/** @import { Summary } from "./run.js" */

/** @type {Record<string, string>} */
const WHY_PARTIAL = {
  gaps: "records are missing",
  withheld: "content is withheld",
  no_totals: "an attempt gave no totals",
  no_price: "a model has no price",
  not_understood: "some of the agent's JSON is not understood",
  session_not_found: "the agent's session was not found",
  git: "not all of the repository's changes were read",
  too_varied: "there were too many different items to count",
  out_of_time: "the middle of the stream was not read",
};

/** @param {Summary} summary */
export function headlineOf(summary) {
  const { stream, outcome, diagnosis, exit_code, agent, started, duration_ms, attempts = 0 } = summary;
  const { input_tokens, output_tokens = 0, cost_usd, usage_seq } = summary;
  const why = summary.partial_reasons?.map((reason) => WHY_PARTIAL[reason] ?? reason).join("; ");
  const cause = causeOf(summary);
  const to = (/** @type {number | undefined} */ line) => (line ? href({ stream, line }) : undefined);
  const cached = (summary.cache_read_tokens ?? 0) + (summary.cache_write_tokens ?? 0);
  const tokens = (/** @type {(count: number) => string} */ show) =>
    `${show(input_tokens ?? 0)} tokens in, ${show(output_tokens)} out${cached ? `, ${show(cached)} cached` : ""}`;
  return h(
    "div",
    { class: "headline" },
    outcome && h("strong", { class: `outcome ${outcome}` }, outcome.replace("_", " ")),
    cause && h("a", { class: "diagnosis", title: inert(cause), href: to(diagnosis?.seq) }, literal(cause)),
    !cause && !!exit_code && h("span", {}, `exit ${exit_code}`),
    agent && h("span", { class: "wide" }, inert(agent)),
    started && h("time", { class: "wide", datetime: started }, moment(started)),
    !!duration_ms && h("span", {}, duration(duration_ms)),
    attempts > 1 && h("span", { class: "wide" }, counted(attempts, "attempt")),
    input_tokens !== undefined && h("span", { class: "wide tokens", title: tokens(grouped) }, tokens(compact)),
    cost_usd !== undefined &&
      h("a", { href: to(usage_seq) }, `${summary.cost_estimated ? "about " : ""}${dollars(cost_usd)}`),
    why && h("span", { class: "partial", title: why }, `Figures may be low: ${why}`),
  );
}

/**
 * Without its first words, which the outcome says.
 * @param {Summary} summary
 */
export function causeOf({ diagnosis }) {
  return diagnosis?.text?.replace(/^gave up \([\w ]+\): /, "") ?? diagnosis?.cause;
}

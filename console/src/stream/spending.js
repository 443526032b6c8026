// What a run has spent, over time and against its limits.

import { NO_POSITION, go } from "../address.js";
import { fill, h, svg } from "../dom.js";
import { clock, compact, dollars, duration, grouped } from "../format.js";

/** @import { Point, Run } from "./run.js" */

/** A limit that is further off would flatten the curve, so it is only said. */
const MAX_LIMIT_RATIO = 5;
/** Of the height, over the highest value. */
const HEADROOM = 1.08;

/**
 * Tokens have a chart if they have a limit, or if there is no cost.
 * @param {Run} run
 */
export function spendingElements({ spending, limits, summary }) {
  const { max_cost, max_tokens, max_loops, timeout_ms, idle_timeout_ms } = limits;
  const last = spending.at(-1);
  const start = Date.parse(summary.started ?? "");
  /** @type {[number, number]} */
  const span = [start, start + (summary.duration_ms ?? 0)];
  const cost = (/** @type {number} */ usd) => `${summary.cost_estimated ? "about " : ""}${dollars(usd)}`;
  const tokens = (/** @type {number} */ count) => `${compact(count)} tokens`;
  const hasCost = Boolean(last?.cost_usd);
  const hasTokens = Boolean(last) && (!hasCost || max_tokens !== undefined);
  const others = [
    !hasCost && max_cost !== undefined && dollars(max_cost),
    !hasTokens && max_tokens !== undefined && tokens(max_tokens),
    max_loops !== undefined && `${grouped(max_loops)} rounds of a loop`,
    timeout_ms !== undefined && `${duration(timeout_ms)} for an attempt`,
    idle_timeout_ms !== undefined && `${duration(idle_timeout_ms)} idle`,
  ].filter(Boolean);
  return [
    hasCost && curve(spending, span, { key: "cost_usd", show: cost, limit: max_cost, showLimit: dollars }),
    hasTokens && curve(spending, span, { key: "tokens", show: tokens, limit: max_tokens, showLimit: compact }),
    others.length > 0 && h("p", { class: "limits" }, `${others.length > 1 ? "Limits" : "Limit"}: ${others.join(", ")}`),
  ].filter((element) => element instanceof Element);
}

/**
 * @param {Point[]} points
 * @param {[number, number]} span
 * @param {{key: "cost_usd" | "tokens", show: (value: number) => string, limit?: number,
 *   showLimit: (value: number) => string}} measure
 */
function curve(points, [start, end], { key, show, limit, showLimit }) {
  const total = points.at(-1)?.[key] ?? 0;
  const most = Math.max(...points.map((point) => point[key] ?? 0));
  const drawnLimit = limit !== undefined && limit <= MAX_LIMIT_RATIO * most ? limit : undefined;
  const yOf = (value = 0) => 100 - (100 * value) / (HEADROOM * Math.max(most, drawnLimit ?? 0));
  // Agents' clocks may step back, and a curve may not.
  let reached = 0;
  const placed = points.map((point) => {
    const share = (Date.parse(point.time) - start) / Math.max(1, end - start);
    reached = Math.min(100, Math.max(reached, 100 * share || 0));
    return { point, x: reached };
  });
  const steps = `M0 100${placed.map(({ point, x }) => `H${x.toFixed(2)}V${yOf(point[key]).toFixed(2)}`).join("")}H100`;
  const share = limit ? total / limit : 0;
  const ofLimit = limit !== undefined && `${Math.round(100 * share)}% of the limit of ${showLimit(limit)}`;
  const caption = h("figcaption");
  const cursor = svg("path", { class: "cursor" });
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${show(total)} over time` },
    svg("path", { class: "area", d: `${steps}V100z` }),
    svg("path", { class: "line", d: steps }),
    drawnLimit !== undefined && svg("path", { class: "limit", d: `M0 ${yOf(drawnLimit).toFixed(2)}H100` }),
    cursor,
  );

  /** @param {MouseEvent} event */
  function pointed({ clientX }) {
    const { left, width } = plot.getBoundingClientRect();
    return placed.findLast(({ x }) => x <= (100 * (clientX - left)) / width) ?? placed[0];
  }

  /** @param {{point: Point, x: number}} [at] */
  function tell(at) {
    cursor.setAttribute("d", at ? `M${at.x} 0V100` : "");
    const tone = share > 1 ? "over" : share >= 0.8 ? "near" : "";
    const note = at ? h("span", {}, ` by ${clock(at.point.time).second}`) : h("span", { class: tone }, " ", ofLimit);
    fill(caption, h("strong", {}, show(at?.point[key] ?? total)), note);
  }

  plot.addEventListener("pointermove", (event) => tell(pointed(event)));
  plot.addEventListener("pointerleave", () => tell());
  plot.addEventListener("click", (event) => go({ ...NO_POSITION, line: pointed(event)?.point.seq }));
  tell();
  const ends = h("div", { class: "ends" }, ...[start, end].map((time) => h("span", {}, clock(time).second)));
  return h("figure", { class: `spent ${key}` }, caption, plot, ends);
}

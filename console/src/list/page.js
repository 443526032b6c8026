// The list of streams. All are held, and filtered here.

import { currentView, go, href, note } from "../address.js";
import { labelBadges, standing, stateBadge } from "../badges.js";
import { fill, h, icon, placeholder } from "../dom.js";
import { ago, counted, grouped, moment, size } from "../format.js";
import { repeat } from "../pacing.js";
import { inert } from "../text/controls.js";
import { USUAL_ORDER, matching, sorted, withoutKeptResults } from "./choose.js";
import { PAGE_KEYS, showPages } from "./tabs.js";
import { Table, headers } from "./table.js";

/** @import { Listed } from "./choose.js" */

const REFRESH_MS = 2000;
const STATES = ["running", "failed", "interrupted", "stopped", "exited", "idle", "unreadable"];
/** @type {Omit<Listed, "name">} */
const UNREADABLE = { state: "idle", restarts: 0, first_seq: 1, last_seq: 0, disk_bytes: 0, updated: "", labels: {} };
/** Each with the order that a first click gives. */
const COLUMNS = [
  ["Stream", "name"],
  ["State", "state"],
  ["Restarts", "-restarts"],
  ["Last exit", "-exit"],
  ["Size", "-size"],
  ["Last activity", USUAL_ORDER],
];
/** @type {WeakMap<object, Listed[]>} As they were last read, for each sign-in. */
const known = new WeakMap();

export class ListPage {
  #context;
  #table;
  /** @type {Listed[]} */
  #all;
  #count = h("span", { class: "amount" });
  #filter = h("input", {
    type: "search",
    placeholder: "Filter by name or label=value",
    "aria-label": "Filter streams",
    spellcheck: "false",
    autocapitalize: "off",
  });
  #states = ["", ...STATES].map((state) => ({ state, button: h("button", { click: () => go({ state }) }) }));
  #headers = COLUMNS.map(([name, order = ""]) => {
    const click = () => go({ sort: (currentView().sort ?? USUAL_ORDER) === order ? reversed(order) : order });
    return { order, cell: h("div", { role: "columnheader" }, h("button", { click }, name)) };
  });

  /** @param {import("../main.js").Context} context */
  constructor(context) {
    const { server, shell, signal, fail } = context;
    this.#context = context;
    this.#all = known.get(server) ?? [];
    const cells = [...this.#headers.map(({ cell }) => cell), ...headers("Labels")];
    const keyOf = (/** @type {Listed} */ stream) => stream.name;
    const table = new Table({ name: "Streams", className: "streams", headers: cells, keyOf, cellsOf }, signal);
    this.#table = table;
    /** @type {import("../keys.js").Binding[]} */
    this.bindings = [[["/"], "Filter", () => this.#filter.select()], ...table.bindings, ...PAGE_KEYS];
    this.#filter.addEventListener("input", () => {
      note({ filter: this.#filter.value });
      this.show(currentView());
    });
    this.#filter.addEventListener("keydown", (event) => {
      if (event.key === "Enter") table.openFirst();
      if (event.key !== "ArrowDown") return;
      event.preventDefault();
      table.focus(0);
    });
    const buttons = this.#states.map(({ button }) => button);
    const states = h("div", { class: "tabs", role: "group", "aria-label": "State" }, ...buttons);
    const search = h("div", { class: "search" }, icon("search"), this.#filter);
    shell.main.replaceChildren(h("div", { class: "toolbar" }, search, states, this.#count), table.element);
    table.takeFocus();
    repeat(REFRESH_MS, signal, () => this.#load()).catch(fail);
  }

  /** @param {import("../address.js").View} view */
  show(view) {
    const { filter = "" } = view;
    if (this.#filter.value !== filter) this.#filter.value = filter;
    showPages(this.#context.shell, view);
    this.#table.restart();
    this.redraw();
  }

  redraw() {
    const { filter = "", state = "", sort = USUAL_ORDER } = currentView();
    const found = matching(this.#all, filter);
    const inState = (/** @type {string} */ own) => (own ? found.filter((stream) => standing(stream) === own) : found);
    const chosen = sorted(inState(state), sort);
    for (const { state: own, button } of this.#states) {
      const count = inState(own).length;
      fill(button, `${own || "all"} `, h("span", { class: "dim" }, grouped(count)));
      button.ariaPressed = String(own === state);
      button.hidden = count === 0 && own !== state && own !== "";
    }
    for (const { order, cell } of this.#headers) {
      const direction = sort.startsWith("-") ? "descending" : "ascending";
      cell.ariaSort = sort === order || sort === reversed(order) ? direction : null;
    }
    const total = counted(this.#all.length, "stream");
    fill(this.#count, this.#isWhole ? total : this.#all.length > 0 && `${total} so far`);
    fill(this.#table.foot, chosen.length === 0 && this.#whyEmpty());
    this.#table.show(chosen, !this.#isWhole);
  }

  get #isWhole() {
    return known.has(this.#context.server);
  }

  #whyEmpty() {
    if (!this.#isWhole) return h("p", { class: "placeholder busy" }, "Loading streams");
    const all = h("a", { href: href({ page: "streams" }) }, "Show all streams");
    if (this.#all.length > 0) return placeholder("No stream matches", all);
    const command = h("code", {}, "tailspool run --name demo -- COMMAND");
    return placeholder("No streams yet", "Streams that your token can access appear here. Record one with ", command);
  }

  async #load() {
    const { server, signal } = this.#context;
    /** @type {Listed[]} */
    const streams = [];
    const onUnreadable = (/** @type {string} */ name, /** @type {string} */ problem) => {
      streams.push({ ...UNREADABLE, name, problem });
    };
    for await (const page of server.client.listPages({ signal, onUnreadable })) {
      streams.push(...page);
      if (this.#isWhole) continue;
      this.#all = withoutKeptResults(streams);
      this.redraw();
    }
    this.#all = withoutKeptResults(streams);
    known.set(server, this.#all);
    this.redraw();
  }
}

/** @param {string} order */
function reversed(order) {
  return order.startsWith("-") ? order.slice(1) : `-${order}`;
}

/** @param {Listed} stream */
function cellsOf(stream) {
  const { name, restarts, exit_code: exit, updated, problem } = stream;
  const link = h("a", { class: "name", href: href({ stream: name }), title: name }, name);
  if (problem !== undefined) {
    const unknown = Array.from({ length: 4 }, () => [h("span", { class: "none" }, "–")]);
    return [[link], [stateBadge(stream)], ...unknown, [h("span", { class: "dim" }, inert(problem))]];
  }
  return [
    [link],
    [stateBadge(stream)],
    [h("span", { class: restarts > 0 ? "restarts warn" : "none" }, grouped(restarts))],
    [h("span", { class: exit ? "exit error" : "none" }, String(exit ?? "–"))],
    [size(stream.disk_bytes)],
    [h("time", { datetime: updated, title: moment(updated) }, ago(updated))],
    labelBadges(stream, 6, -1),
  ];
}

// The list of streams. All are held and filtered here, and only those in sight have elements.

import { currentView, go, href, note } from "../address.js";
import { labelBadges, standing, stateBadge } from "../badges.js";
import { arrange, fill, h, icon, placeholder } from "../dom.js";
import { ago, counted, grouped, moment, size } from "../format.js";
import { repeat } from "../pacing.js";
import { inert } from "../text/controls.js";
import { USUAL_ORDER, matching, sorted } from "./choose.js";

/** @import { Listed } from "./choose.js" */

const REFRESH_MS = 2000;
const SPARE_ROWS = 10;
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
/** @type {WeakMap<object, {streams: Listed[], scrollTop: number}>} As it was left, for each sign-in. */
const left = new WeakMap();

export class ListPage {
  #context;
  /** @type {Listed[]} */
  #all = [];
  /** @type {Listed[]} */
  #chosen = [];
  #isWhole = false;
  /** @type {{scrollTop: number, stream?: string} | undefined} To go back to, when it is first shown. */
  #place;
  /** @type {Map<string, HTMLElement>} */
  #rows = new Map();
  #count = h("span", { class: "dim" });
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
  #body = h("div", { class: "streams", role: "rowgroup" });
  #table = h("div", { role: "table", "aria-label": "Streams" });
  #empty = h("div", { role: "status" });
  #scroller = h("div", { class: "list", tabindex: -1, scroll: () => this.#draw() }, this.#table, this.#empty);

  /** @type {import("../keys.js").Binding[]} */
  bindings = [
    [["/"], "Filter", () => this.#filter.select()],
    [["j", "ArrowDown"], "Next stream", () => this.#focus(this.#focused() + 1)],
    [["k", "ArrowUp"], "Previous stream", () => this.#focus(this.#focused() - 1)],
    [["g", "Home"], "First stream", () => this.#focus(0)],
    [["G", "End"], "Last stream", () => this.#focus(Infinity)],
  ];

  /**
   * @param {import("../main.js").Context} context
   * @param {string} [cameFrom] The stream that was shown before.
   */
  constructor(context, cameFrom) {
    const { server, shell, signal, fail } = context;
    this.#context = context;
    const before = left.get(server);
    if (before) [this.#all, this.#isWhole] = [before.streams, true];
    this.#place = { scrollTop: before?.scrollTop ?? 0, stream: cameFrom };
    signal.addEventListener("abort", () => {
      if (this.#isWhole) left.set(server, { streams: this.#all, scrollTop: this.#scroller.scrollTop });
    });
    const cells = [...this.#headers.map(({ cell }) => cell), h("div", { role: "columnheader" }, "Labels")];
    this.#table.append(h("div", { class: "stream head", role: "row", "aria-rowindex": 1 }, ...cells), this.#body);
    this.#filter.addEventListener("input", () => {
      note({ filter: this.#filter.value });
      this.show(currentView());
    });
    this.#filter.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.#body.querySelector("a")?.click();
      if (event.key !== "ArrowDown") return;
      event.preventDefault();
      this.#focus(0);
    });
    const buttons = this.#states.map(({ button }) => button);
    const states = h("div", { class: "tabs", role: "group", "aria-label": "State" }, ...buttons);
    const tools = h("div", { class: "toolbar" }, h("div", { class: "search" }, icon("search"), this.#filter), states);
    document.title = "Streams · Tailspool";
    shell.heading.replaceChildren(h("h1", {}, "Streams"), this.#count);
    shell.main.replaceChildren(tools, this.#scroller);
    this.#scroller.focus();
    addEventListener("resize", () => this.#draw(), { signal });
    repeat(REFRESH_MS, signal, () => this.#load()).catch(fail);
  }

  /** @param {import("../address.js").View} view */
  show({ filter = "", state, sort }) {
    if (this.#filter.value !== filter) this.#filter.value = filter;
    this.#context.shell.home.href = href({ filter, state, sort });
    this.#scroller.scrollTop = 0;
    this.redraw();
    const index = this.#chosen.findIndex(({ name }) => name === this.#place?.stream);
    if (index >= 0) {
      this.#scroller.scrollTop = this.#place?.scrollTop ?? 0;
      this.#focus(index);
    }
    this.#place = undefined;
  }

  redraw() {
    const { filter = "", state = "", sort = USUAL_ORDER } = currentView();
    const found = matching(this.#all, filter);
    const inState = (/** @type {string} */ own) => (own ? found.filter((stream) => standing(stream) === own) : found);
    this.#chosen = sorted(inState(state), sort);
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
    fill(this.#empty, this.#chosen.length === 0 && this.#whyEmpty());
    this.#table.ariaRowCount = String(this.#chosen.length + 1);
    this.#draw();
  }

  #whyEmpty() {
    if (!this.#isWhole) return h("p", { class: "placeholder busy" }, "Loading streams");
    if (this.#all.length > 0) return placeholder("No stream matches", h("a", { href: "#" }, "Show all streams"));
    const command = h("code", {}, "tailspool run --name demo -- COMMAND");
    return placeholder("No streams yet", "Those that your token reaches appear here. Record one with ", command);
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
      this.#all = streams;
      this.redraw();
    }
    [this.#all, this.#isWhole] = [streams, true];
    this.redraw();
  }

  #rowHeight() {
    return parseFloat(getComputedStyle(this.#body).getPropertyValue("--row"));
  }

  #draw() {
    const height = this.#rowHeight();
    this.#body.style.height = `${this.#chosen.length * height}px`;
    const first = Math.max(0, Math.floor(this.#scroller.scrollTop / height) - SPARE_ROWS);
    const count = Math.ceil(this.#scroller.clientHeight / height) + 2 * SPARE_ROWS;
    this.#body.style.paddingTop = `${first * height}px`;
    const focused = document.activeElement;
    const rows = this.#chosen.slice(first, first + count).map((stream, nth) => {
      const cells = cellsOf(stream);
      const cell = () => h("div", { role: "cell" });
      const row = this.#rows.get(stream.name) ?? h("div", { class: "stream", role: "row" }, ...cells.map(cell));
      cells.forEach((content, column) => fill(row.children[column] ?? row, ...content));
      row.ariaRowIndex = String(first + nth + 2);
      return /** @type {const} */ ([stream.name, row]);
    });
    this.#rows = new Map(rows);
    arrange(this.#body, [...this.#rows.values()]);
    // A row that has moved has lost the focus.
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  }

  #focused() {
    return Number(document.activeElement?.closest(".stream")?.ariaRowIndex ?? 1) - 2;
  }

  /** @param {number} wanted */
  #focus(wanted) {
    const index = Math.max(0, Math.min(wanted, this.#chosen.length - 1));
    const [height, { scrollTop, clientHeight }] = [this.#rowHeight(), this.#scroller];
    this.#scroller.scrollTop = Math.min(index * height, Math.max(scrollTop, (index + 2) * height - clientHeight));
    this.#draw();
    const row = this.#rows.get(this.#chosen[index]?.name ?? "");
    row?.querySelector("a")?.focus({ preventScroll: true });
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

// The runs of a stream that has several: their names, and the way from one to another.

import { href } from "../address.js";
import { fill, h, icon, menu } from "../dom.js";
import { grouped, moment } from "../format.js";
import { literal } from "../text/rich.js";

/** @import { Run as ListedRun, RunsPage } from "../../../clients/typescript/src/index.js" */
/** @import { Run } from "./run.js" */

export class RunPicker {
  #stream;
  /** @type {ListedRun[]} The latest first. */
  #runs = [];
  /** Otherwise their numbers are not known, and they go by their times. */
  #isComplete = false;
  /** @type {Run | undefined} */
  #shown;
  #face = h("span");
  #choices = h("div", { class: "choices" });
  #menu = menu("Runs", [this.#face, icon("down")], this.#choices);
  earlier = h("a", { class: "step", "aria-label": "Earlier run", title: "Earlier run ([)" }, "‹");
  later = h("a", { class: "step", "aria-label": "Later run", title: "Later run (])" }, "›");
  element = h("nav", { class: "run-picker", "aria-label": "Runs", hidden: true }, this.earlier, this.#menu, this.later);

  /** @param {string} stream */
  constructor(stream) {
    this.#stream = stream;
    this.#choices.addEventListener("click", () => (this.#menu.open = false));
  }

  /** @param {RunsPage} page */
  list({ runs, cursor }) {
    this.#runs = runs.toSorted((a, b) => b.first_seq - a.first_seq);
    this.#isComplete = !cursor;
    this.show(this.#shown);
  }

  /** @param {Run | undefined} run */
  show(run) {
    this.#shown = run;
    this.element.hidden = !run || (run.is_first && run.is_last);
    if (!run) return;
    const { first_seq, last_seq, started } = run.summary;
    const number = this.#numberAt(last_seq);
    const byTime = started ? `Run of ${moment(started)}` : "This run";
    fill(this.#face, number ? `Run ${grouped(number)} of ${grouped(this.#runs.length)}` : byTime);
    this.#lead(this.earlier, !run.is_first && (this.#runAt(first_seq - 1)?.first_seq ?? first_seq - 1));
    this.#lead(this.later, !run.is_last && last_seq + 1);
    const choices = this.#runs.map((listed) => this.#choice(listed, listed === this.#runAt(last_seq)));
    fill(this.#choices, ...choices, !this.#isComplete && h("p", { class: "dim" }, "Use the arrows for other runs."));
  }

  /**
   * What a heading says of its run. Empty if the stream has no other.
   * @param {import("../timeline/lines.js").LogLine} line
   */
  nameAt({ seq = 0, time = "" }) {
    if (this.element.hidden) return "";
    const number = this.#numberAt(seq);
    return number ? `Run ${grouped(number)} ·` : `${moment(time)} ·`;
  }

  /** @param {number} seq */
  #runAt(seq) {
    return this.#runs.find((run) => run.first_seq <= seq);
  }

  /** @param {number} seq */
  #numberAt(seq) {
    const run = this.#isComplete ? this.#runAt(seq) : undefined;
    return run && this.#runs.length - this.#runs.indexOf(run);
  }

  /** @param {HTMLElement} link @param {number | false} run */
  #lead(link, run) {
    if (run) link.setAttribute("href", href({ stream: this.#stream, run }));
    else link.removeAttribute("href");
  }

  /** @param {ListedRun} run @param {boolean} isShown */
  #choice({ first_seq, started, outcome, prompt, command }, isShown) {
    return h(
      "a",
      { class: "entry", href: href({ stream: this.#stream, run: first_seq }), "aria-current": isShown && "true" },
      h("span", { class: "dim" }, started ? moment(started) : ""),
      h("span", { class: `ending ${outcome}` }, ` ${outcome?.replace("_", " ") ?? ""} `),
      h("span", { class: "text" }, literal((prompt?.text ?? command ?? "").replace(/\s+/g, " "))),
    );
  }
}

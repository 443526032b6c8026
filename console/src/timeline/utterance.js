// One thing that an agent said or did, as an element. What the server cut short is fetched when it is unfolded.

import { h, passFocus } from "../dom.js";
import { diffElement } from "../text/diff.js";
import { folded, literal } from "../text/rich.js";
import { isLike, textOf } from "./conversation.js";

/** @import { Child } from "../dom.js" */
/** @import { Utterance } from "./conversation.js" */
/** @import { LogLine } from "./lines.js" */
/** @import { RowOptions } from "./row.js" */

const PROSE = { characters: 1800, rows: 24 };
const PREVIEW = { characters: 300, rows: 3 };
const ALL = { characters: Infinity, rows: 2 ** 31 };

/**
 * @param {Utterance} utterance
 * @param {LogLine} line
 * @param {RowOptions} options
 * @param {boolean} [isWhole] It has been unfolded.
 * @returns {HTMLElement}
 */
export function utteranceElement(utterance, line, options, isWhole = false) {
  const { kind, who, part, kept, nth } = utterance;
  const element = h("div", { class: `utterance ${kind}${part.subagent ? " subagent" : ""}` });
  const showAll = h("button", { class: "unfold" }, "Show all");
  showAll.addEventListener("click", async () => {
    const parts = part.cut ? await options.actions.readWhole(line) : undefined;
    const whole = parts?.filter((other) => isLike(other, part))[nth];
    passFocus(element);
    const all = whole ? { ...utterance, part: whole, text: textOf(whole) } : utterance;
    element.replaceWith(utteranceElement(all, line, options, true));
  });
  const rest = isWhole ? undefined : showAll;
  const children = [
    who !== "" && h("span", { class: "who" }, literal(who, options.matcher), " "),
    ...contentOf(utterance, options, rest),
    isWhole && part.cut && downloadOffer("The rest cannot be shown here.", line, options),
    kept && keptButton(kept, options),
  ];
  element.append(...children.filter((child) => child instanceof Node));
  return element;
}

/**
 * @param {Utterance} utterance
 * @param {RowOptions} options
 * @param {HTMLElement} [showAll] Without it, nothing is folded.
 * @returns {Child[]}
 */
function contentOf({ kind, text: given, part: { cut, output = "" } }, { matcher, actions }, showAll) {
  const text = given.trim();
  const rest = cut ? showAll : undefined;
  if (kind === "edit") return [text !== "" && diffElement(given.split("\n"), matcher), rest];
  if (kind === "message" || kind === "prompt") {
    const element = actions.markdown.element(text, matcher);
    const isLong = text.length > PROSE.characters || text.split("\n", PROSE.rows + 1).length > PROSE.rows;
    // A fold never hides a match.
    const isFolded = isLong && !matcher && showAll !== undefined;
    element.classList.toggle("clamped", isFolded);
    return [element, isFolded ? showAll : rest];
  }
  const room = !showAll ? ALL : kind === "error" ? PROSE : PREVIEW;
  if (!output.includes("\n") && !(output && cut)) return [folded(text, room, matcher, rest)];
  return [folded(text, PREVIEW, matcher), h("div", { class: "output" }, rest, folded(output, ALL, matcher))];
}

/**
 * @param {string} stream
 * @param {RowOptions} options
 */
export function keptButton(stream, { actions }) {
  return h("button", { class: "unfold kept", click: () => actions.openKept(stream) }, "Open the stored result");
}

/**
 * @param {string} why
 * @param {LogLine} line
 * @param {RowOptions} options
 */
export function downloadOffer(why, line, { actions }) {
  const button = h("button", { class: "unfold", click: () => actions.download(line) }, "Download the line");
  return h("span", { class: "aside" }, ` ${why}`, button);
}

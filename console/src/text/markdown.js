// A message as Markdown would show it. The server parses it into a tree, of which only known tags are made.

import { h } from "../dom.js";
import { inert } from "./controls.js";
import { TextQueue } from "./queue.js";
import { unfolded } from "./rich.js";
import { screenOf } from "./terminal.js";

/** @import { Matcher } from "./matcher.js" */
/** @typedef {string | {tag: string, href?: string, start?: number, children: MarkdownNode[]}} MarkdownNode */

/** A longer message is shown as it is written. */
const MAX_LENGTH = 1 << 16;
const SIGNS = /[*_`#<>|~[\\&]|^\s*(?:[-+=]|\d+[.)])/m;
const TAGS = /** @type {const} */ ([
  ...["p", "blockquote", "pre", "code", "ul", "ol", "li", "em", "strong", "del", "br", "hr"],
  ...["table", "thead", "tr", "th", "td"],
]);

export class Markdown {
  /**
   * @param {(texts: string[]) => Promise<MarkdownNode[][]>} parse
   * @param {() => void} onParsed
   */
  constructor(parse, onParsed) {
    this.queue = new TextQueue(MAX_LENGTH, parse, onParsed);
  }

  /**
   * It holds the plain text until the server has answered. So does a terminal's output, for good.
   * @param {string} text
   * @param {Matcher} [matcher]
   */
  element(text, matcher) {
    const element = h("div", { class: "markdown plain" }, unfolded(screenOf(text), matcher));
    if (text.length > MAX_LENGTH || text.includes("\x1b") || !SIGNS.test(text)) return element;
    this.queue.add(text, (tree) => {
      element.classList.remove("plain");
      element.replaceChildren(...tree.map((node) => nodeOf(node, matcher)));
    });
    return element;
  }
}

/**
 * @param {MarkdownNode} node
 * @param {Matcher} [matcher]
 * @returns {Node}
 */
function nodeOf(node, matcher) {
  if (typeof node === "string") return unfolded({ text: node, runs: [] }, matcher);
  const { tag, href = "", start } = node;
  const element = h(/** @type {"p"} */ (TAGS.find((known) => known === tag) ?? "span"), { start });
  const isLink = tag === "a" && /^https?:\/\//.test(href);
  // A message's headings are none of the page's.
  const parent = isLink ? linkTo(href) : /^h\d$/.test(tag) ? h("p", { class: `title ${tag}` }) : element;
  for (const child of node.children) parent.append(nodeOf(child, matcher));
  return parent;
}

/** @param {string} href */
function linkTo(href) {
  return h("a", { href, title: inert(href), target: "_blank", rel: "noopener noreferrer" });
}

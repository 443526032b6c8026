// A tool's result that a guard cut, from the stream in which it kept all of it.

import { href } from "../address.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { unfolded } from "../text/rich.js";
import { screenOf } from "../text/terminal.js";
import { joined, lineOf } from "../timeline/lines.js";
import { openSheet } from "./sheet.js";

const MAX_RECORDS = 2000;

/**
 * Shows its start. The stream's own page has the rest, and a search.
 * @param {import("../main.js").Context} context
 * @param {string} stream
 */
export function openKept(context, stream) {
  const link = (/** @type {string} */ words, at = 1) => h("a", { href: href({ stream, at }) }, words);
  return openSheet(context, stream, [link("Open as a stream")], async (body, signal) => {
    const page = await context.server.client.page(stream, { limit: MAX_RECORDS, signal });
    const lines = joined(page.items.map(lineOf));
    const text = h("div", { class: "kept-text" });
    for (const line of lines) {
      text.append(h("div", { class: line.kind === "line" ? "" : "dim" }, unfolded(screenOf(wordsOf(line)))));
    }
    body.append(text);
    const isAll = !page.more && lines.every(({ cut }) => !cut);
    if (!isAll) body.append(h("p", { class: "note" }, "Only the start is shown. ", link("Read on", lines.at(-1)?.seq)));
  });
}

/** @param {import("../timeline/lines.js").LogLine} line */
function wordsOf({ kind, text, count = 0, cut }) {
  if (kind === "withheld") return `${counted(count, "record")} withheld: the token lacks the content scope`;
  return kind === "gap" ? `Gap: ${text}` : `${text}${cut ? "…" : ""}`;
}

// The files that a run changed, each of which opens as a diff.

import { href } from "../address.js";
import { h } from "../dom.js";
import { clock, counted, grouped } from "../format.js";
import { inert } from "../text/controls.js";
import { diffElement } from "../text/diff.js";
import { literal } from "../text/rich.js";
import { openSheet } from "./sheet.js";

/** @import { Context } from "../main.js" */
/** @import { Summary } from "./run.js" */

/**
 * @typedef {object} File A change of the repository, or else a file that the agent edited.
 * @property {string} path
 * @property {number} seq
 * @property {string} [status]
 * @property {string} [from]
 * @property {number} [added]
 * @property {number} [removed]
 * @property {boolean} [binary]
 * @property {number} [edits]
 */
/** @typedef {{edits: {seq: number, time: string, lines: string[], cut: boolean}[], next?: number}} Edits */

/** Beyond so many lines of diffs, a sheet starts anew. */
const MAX_SHOWN_LINES = 10_000;
/** @type {Record<string, string>} */
const LETTERS = { added: "A", modified: "M", deleted: "D", renamed: "R" };

/**
 * The name comes first, since it is what a narrow place must not lose.
 * @param {Context} context
 * @param {() => Summary} summary As it is by then.
 * @param {File} file
 */
export function fileButton(context, summary, file) {
  const path = relative(file.path, summary().cwd);
  const [, folder = "", name = path] = /^(.*)[/\\]([^/\\]+)$/s.exec(path) ?? [];
  const { status = "modified" } = file;
  return h(
    "button",
    { class: "file", title: inert(file.path), click: () => openDiff(context, summary(), file) },
    h("span", { class: `letter ${LETTERS[status] ?? ""}`, title: inert(status) }, LETTERS[status] ?? "M"),
    h("span", { class: "name" }, literal(name)),
    h("span", { class: "folder" }, h("bdi", {}, literal(folder))),
    sizeOf(file),
  );
}

/** @param {{added?: number, removed?: number, binary?: boolean, edits?: number}} change */
export function sizeOf({ added, removed, binary, edits }) {
  return h(
    "span",
    { class: "size" },
    !!edits && counted(edits, "edit"),
    binary && "binary",
    !!added && h("span", { class: "plus" }, `+${grouped(added)}`),
    !!removed && h("span", { class: "minus" }, ` −${grouped(removed)}`),
  );
}

/**
 * @param {string} path
 * @param {string} [directory]
 */
export function relative(path, directory) {
  return (directory && path.startsWith(`${directory}/`) && path.slice(directory.length + 1)) || path;
}

/**
 * @param {Context} context
 * @param {Summary} summary
 * @param {File} file
 */
function openDiff(context, { stream, cwd, git, first_seq, last_seq }, file) {
  const { path, seq, from: oldPath } = file;
  const patch = file.edits === undefined;
  // A patch is recorded before the list of changes.
  const [start, end] = patch ? [git?.seq ?? 1, seq] : [first_seq, last_seq + 1];
  const lineLink = (/** @type {number} */ line, words = "") => h("a", { href: href({ stream, line }) }, words);
  const header = [sizeOf(file), oldPath && h("span", { class: "dim" }, "was ", literal(oldPath))];

  /** @param {HTMLElement} body @param {AbortSignal} signal @param {number | undefined} from */
  async function load(body, signal, from = start) {
    /** @type {number | undefined} */
    let next = from;
    let shown = 0;
    while (next !== undefined && shown < MAX_SHOWN_LINES) {
      const answer = await context.server.edits(stream, { path, patch, from: next, end }, signal);
      for (const { seq, time, lines, cut } of answer.edits) {
        if (!patch) body.append(h("h3", {}, lineLink(seq, `Edit at ${clock(time).second}`)));
        body.append(diffElement(lines));
        if (cut) body.append(h("p", { class: "note" }, "Shortened. ", lineLink(seq, "See the full diff")));
        shown += lines.length;
      }
      next = answer.next;
    }
    if (next !== undefined) {
      const later = () => {
        body.closest("dialog")?.close();
        openSheet(context, relative(path, cwd), [], (body, signal) => load(body, signal, next));
      };
      body.append(h("p", { class: "note" }, h("button", { click: later }, "Later edits")));
    } else if (shown === 0) {
      body.append(h("p", { class: "placeholder" }, whyNoDiff(file), lineLink(seq, "Go to its line")));
    }
  }

  return openSheet(context, relative(path, cwd), header, load);
}

/** @param {File} file */
function whyNoDiff({ binary, edits, added, removed }) {
  if (binary) return "A binary file has no diff.";
  if (edits) return "The agent's records do not say what it changed in this file.";
  if (!added && !removed) return "No changed lines were recorded for this file.";
  return "Its diff was not recorded: it was too large, or only a secret changed.";
}

// What a stream's page does for its rows and its toolbar that takes a request of its own.

import { explain, isAbort } from "../server.js";
import { say } from "../shell.js";
import { Markdown } from "../text/markdown.js";
import { openKept } from "./kept.js";

/** @import { Context } from "../main.js" */
/** @import { RowActions } from "../timeline/row.js" */

/**
 * @param {Context} context
 * @param {string} stream
 * @param {{paint: () => void, nameRun: RowActions["nameRun"]}} page
 * @returns {RowActions}
 */
export function rowActions(context, stream, { paint, nameRun }) {
  const { server, signal } = context;
  return {
    nameRun,
    markdown: new Markdown((texts) => server.markdown(texts, signal), paint),
    openKept: (kept) => openKept(context, kept),
    async readWhole({ seq = 0, source }) {
      try {
        const { readings } = await server.conversation(stream, [seq], { source, whole: true }, signal);
        return readings[0]?.parts;
      } catch (error) {
        if (!isAbort(error)) say(explain(error));
        return undefined;
      }
    },
    download({ seq, lastSeq = 0, source }) {
      download(context, stream, { format: "text", from: seq, end: lastSeq + 1, source });
    },
  };
}

/**
 * @param {Context} context
 * @param {string} stream
 * @param {object} query Of an export.
 */
export function download({ server }, stream, query) {
  server.download(stream, query, (why = "the server may be busy or down; try again") => {
    say(`The download was refused: ${whyNoPattern(why)}.`);
  });
}

/** @param {string} refusal The server's. Unless it is of a `grep`, it stays as it is. */
export function whyNoPattern(refusal) {
  return refusal.replace(/^`grep`: (".*" is not a regular expression: )?/s, "this is not a valid pattern: ");
}

// What a terminal would leave of a line: its last redraw, and its colours.
//
// Only colours and returns have an effect. Other CSI sequences, which move or erase, are dropped, and
// every other control stays in the text to be shown. Each line starts without a style.

/**
 * @typedef {object} Style
 * @property {string} [color] CSS, made of numbers alone.
 * @property {string} [background]
 * @property {string[]} traits Class names.
 */
/** @typedef {{start: number, style: Style}} Run It lasts until the next. */
/** @typedef {{text: string, runs: Run[]}} Screen */

// eslint-disable-next-line no-control-regex
const SEQUENCES = /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b\(B|\x1b[78]|[\r\x08]/g;
/** Each is an element, so later changes of style in one line are ignored. */
const MAX_RUNS = 2000;
/** @type {Style} */
const PLAIN = { traits: [] };
/** @type {Record<number, string>} */
const TRAITS = { 1: "bold", 2: "faint", 3: "italic", 4: "underline", 7: "inverse", 9: "struck" };

/**
 * @param {string} raw
 * @returns {Screen}
 */
export function screenOf(raw) {
  /** @type {Run[]} */
  let runs = [];
  let [done, row, style, hasReturned, read] = ["", "", PLAIN, false, 0];

  /** @param {string} piece Without a newline. */
  function write(piece) {
    if (!piece) return;
    if (hasReturned) [row, hasReturned] = ["", false];
    const start = done.length + row.length;
    while ((runs.at(-1)?.start ?? -1) >= start) runs.pop();
    if (style !== (runs.at(-1)?.style ?? PLAIN) && runs.length < MAX_RUNS) runs.push({ start, style });
    row += piece;
  }

  /** @param {string} text */
  function writeRows(text) {
    for (const [nth, piece] of text.split("\n").entries()) {
      if (nth > 0) [done, row, hasReturned] = [`${done}${row}\n`, "", false];
      write(piece);
    }
  }

  for (const { 0: sequence, 1: parameters = "", 2: final, index } of raw.matchAll(SEQUENCES)) {
    writeRows(raw.slice(read, index));
    read = index + sequence.length;
    if (sequence === "\r" || (final === "G" && Number(parameters) <= 1)) hasReturned = true;
    else if (sequence === "\b") row = row.slice(0, -1);
    else if (final === "m" && /^[\d;:]*$/.test(parameters)) style = restyled(style, parameters);
  }
  writeRows(raw.slice(read));
  const text = done + row;
  runs = runs.filter((run) => run.start < text.length);
  return { text, runs };
}

/**
 * @param {Style} before
 * @param {string} parameters Of an SGR sequence.
 */
function restyled(before, parameters) {
  let { color, background, traits } = before;
  const groups = parameters.split(";", 64).map((group) => group.split(":").map(Number));
  for (let group = groups.shift(); group; group = groups.shift()) {
    const [code = 0, ...details] = group;
    const [trait, ended] = [TRAITS[code], code === 22 ? ["bold", "faint"] : [TRAITS[code - 20]]];
    if (code === 0) [color, background, traits] = [undefined, undefined, []];
    else if (trait) traits = [...new Set(traits).add(trait)];
    else if (code >= 22 && code <= 29) traits = traits.filter((own) => !ended.includes(own));
    else if (code === 38 || code === 48 || code === 58) {
      const given = details.length > 0 ? details : groups.splice(0, groups[0]?.[0] === 5 ? 2 : 4).flat();
      if (code === 38) color = extended(given);
      if (code === 48) background = extended(given);
    } else if ((code >= 30 && code <= 39) || (code >= 90 && code <= 97)) color = basic(code % 10);
    else if ((code >= 40 && code <= 49) || (code >= 100 && code <= 107)) background = basic(code % 10);
  }
  return color || background || traits.length > 0 ? { color, background, traits } : PLAIN;
}

/**
 * A theme has one readable shade for a colour and its bright twin.
 * @param {number} number
 */
function basic(number) {
  return number < 8 ? `var(--ansi-${number})` : undefined;
}

/** @param {number[]} given 5 and an index, or 2 and three channels. */
function extended(given) {
  const [mode, index = 0] = given;
  const channels = given.slice(-3).map((value) => Math.min(value, 255));
  if (mode === 2 && given.length >= 4) return `rgb(${channels.join(" ")})`;
  if (mode !== 5 || index > 255) return undefined;
  if (index < 16) return basic(index % 8);
  const steps = [36, 6, 1].map((unit) => Math.floor((index - 16) / unit) % 6);
  return `rgb(${steps.map((step) => (index >= 232 ? 10 * index - 2312 : step && 55 + 40 * step)).join(" ")})`;
}

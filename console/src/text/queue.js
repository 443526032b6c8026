// Asks the server about texts in their order, many in a request and one request at a time.

const MAX_TEXTS = 1000;
/** Where lines come faster than answers, the oldest go without. A text also counts for its elements. */
const [MAX_QUEUED_LENGTH, ELEMENTS_LENGTH] = [1 << 24, 1000];

/** @template Item An answer is a list of them. If it is empty, nobody is told. */
export class TextQueue {
  /** @type {Promise<void> | undefined} Resolves once no text is left to ask about. */
  pending;
  /** @type {{text: string, onAnswer: (answer: Item[]) => void}[]} */
  #queue = [];
  #queuedLength = 0;
  #maxLength;
  #ask;
  #onAnswers;

  /**
   * @param {number} maxLength Of one request's texts. What lies beyond in a single text is left out.
   * @param {(texts: string[]) => Promise<Item[][]>} ask It answers for the first few, and for one at least.
   * @param {() => void} onAnswers
   */
  constructor(maxLength, ask, onAnswers) {
    this.#maxLength = maxLength;
    this.#ask = ask;
    this.#onAnswers = onAnswers;
  }

  /**
   * @param {string} text
   * @param {(answer: Item[]) => void} onAnswer
   */
  add(text, onAnswer) {
    // The server takes no half of a surrogate pair, and its replacement is as long.
    const asked = text.slice(0, this.#maxLength).toWellFormed();
    this.#queue.push({ text: asked, onAnswer });
    this.#queuedLength += asked.length + ELEMENTS_LENGTH;
    while (this.#queuedLength > MAX_QUEUED_LENGTH) this.#shift();
    this.pending ??= Promise.resolve().then(() => this.#drain());
  }

  async #drain() {
    while (this.#queue.length > 0) {
      let length = 0;
      const asked = this.#queue.slice(0, MAX_TEXTS).filter(({ text }) => (length += text.length) <= this.#maxLength);
      const answers = await this.#ask(asked.map(({ text }) => text));
      for (const [index, answer] of answers.entries()) {
        if (this.#queue[0] === asked[index]) this.#shift();
        if (answer.length > 0) asked[index]?.onAnswer(answer);
      }
      if (answers.some((answer) => answer.length > 0)) this.#onAnswers();
    }
    this.pending = undefined;
  }

  #shift() {
    this.#queuedLength -= (this.#queue.shift()?.text.length ?? 0) + ELEMENTS_LENGTH;
  }
}

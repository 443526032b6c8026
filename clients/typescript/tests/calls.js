// The calls of ../../scenarios.json, for Node and a browser alike.

import { Client, TailspoolError } from "../src/index.js";

let client, watch, watching;

const decoded = (base64) => Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));

const calls = {
  connect({ url, token, silence, retry_for }) {
    client = new Client(url, token, { silenceMs: 1000 * silence, retryForMs: 1000 * retry_for });
    return {};
  },
  list: async () => ({ streams: await client.list() }),
  stream: ({ stream }) => client.stream(stream),
  async pages({ stream, query }) {
    const pages = [];
    for await (const page of client.pages(stream, query)) pages.push(page);
    return { items: pages.flatMap((page) => page.items), pages: pages.length, cursor: pages.at(-1).cursor };
  },
  summary: ({ stream, at }) => client.summary(stream, { at }),
  async ask({ question, text, query }) {
    const pages = [];
    for await (const page of client[`${question}Pages`](...(text === undefined ? [] : [text]), query)) pages.push(page);
    return { pages, cursor: pages[0].cursor };
  },
  append({ stream, records, producer, batch }) {
    const convert = ({ bytes, ...rest }) => (bytes ? { ...rest, text: decoded(bytes) } : rest);
    return client.append(stream, records.map(convert), { producer, batch });
  },
  async watch(call) {
    await watching?.return();
    watch = client.watch(call.stream, call.query);
    watching = watch[Symbol.asyncIterator]();
    return calls.take(call);
  },
  async take({ count }) {
    const items = [];
    while (items.length < count) items.push((await watching.next()).value);
    return { items, cursor: watch.cursor };
  },
  async close() {
    await watching?.return();
    return {};
  },
};

/** From JSON to JSON. */
export async function answer(line) {
  const call = JSON.parse(line);
  try {
    return JSON.stringify(await calls[call.call](call));
  } catch (error) {
    if (!(error instanceof TailspoolError)) throw error;
    return JSON.stringify({ error: error.kind, message: error.message });
  }
}

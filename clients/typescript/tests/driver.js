// Makes the calls of ../../scenarios.json, one from each line.

import { Client, TailspoolError } from "tailspool";

let client, watch, watching;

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
  append({ stream, records, producer, batch }) {
    const convert = ({ bytes, ...rest }) => (bytes ? { ...rest, text: Buffer.from(bytes, "base64") } : rest);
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

// A line may hold U+2028, where some versions of readline would split it.
let begun = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = (begun + chunk).split("\n");
  begun = lines.pop();
  for (const call of lines.map((line) => JSON.parse(line))) {
    try {
      console.log(JSON.stringify(await calls[call.call](call)));
    } catch (error) {
      if (!(error instanceof TailspoolError)) throw error;
      console.log(JSON.stringify({ error: error.kind, message: error.message }));
    }
  }
}

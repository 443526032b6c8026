// Usage: client.js SCENARIO COMMAND...
// Takes the official TypeScript client through a scenario with a stdio server, and fails if it must.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const BUDGET = 32 * 1024;

const [scenario, command, ...args] = process.argv.slice(2);
const capabilities = { sampling: {}, elicitation: { form: {} }, ...(scenario === "everything" && { roots: {} }) };
const client = new Client({ name: "test", version: "1" }, { capabilities });

async function call(name, input = {}, options = {}) {
  const result = await client.callTool({ name, arguments: input }, undefined, options);
  assert.ok(JSON.stringify(result).length <= BUDGET && !result.isError, JSON.stringify(result));
  return result;
}

const textOf = (result) => result.content.map((block) => block.text).join("\n");

async function readAll(stream) {
  let [text, cursor] = ["", undefined];
  do {
    const page = await call("tailspool_read", { stream, cursor });
    text += page.content[0].text;
    cursor = page._meta?.["tailspool/cursor"];
  } while (cursor);
  return text;
}

const scenarios = {
  async filesystem() {
    const small = await call("read_text_file", { path: resolve("small.txt") });
    assert.deepEqual(small.structuredContent, { content: readFileSync("small.txt", "utf8") });

    const large = await call("read_text_file", { path: resolve("large.txt") });
    const stream = large._meta["tailspool/stream"];
    assert.ok(textOf(large).includes(stream) && textOf(large).includes("error: the needle"));
    assert.ok((await readAll(stream)) === readFileSync("large.txt", "utf8"));
    assert.match(textOf(await call("tailspool_search", { stream, pattern: "needle" })), /\d+: error: the needle/);

    const picture = await client.callTool({ name: "read_media_file", arguments: { path: resolve("small.png") } });
    assert.deepEqual(picture.content.map((block) => block.data), [readFileSync("small.png", "base64")]);
    assert.match(textOf(await call("read_media_file", { path: resolve("large.png") })), /left out/);
  },

  async everything() {
    assert.ok("humidity" in (await call("get-structured-content", { location: "Chicago" })).structuredContent);
    const long = "a long echo\n".repeat(20_000);
    const echo = await call("echo", { message: long });
    assert.ok((await readAll(echo._meta["tailspool/stream"])) === `Echo: ${long}`);

    assert.match(textOf(await call("trigger-sampling-request", { prompt: "hello" })), /sampled/);
    assert.match(textOf(await call("trigger-elicitation-request")), /elicited/);
    assert.match(textOf(await call("get-roots-list")), /file:\/\/\/rooted/);

    // The call is cancelled at its first progress. A server that was not told would answer it
    // before the longer call ends, and the client would report an answer that nobody waits for.
    const [abort, errors, steps] = [new AbortController(), [], []];
    client.onerror = (error) => errors.push(error.message);
    const cancelling = { signal: abort.signal, onprogress: () => abort.abort() };
    await assert.rejects(call("trigger-long-running-operation", { duration: 3, steps: 30 }, cancelling));
    const onprogress = ({ progress }) => steps.push(progress);
    await call("trigger-long-running-operation", { duration: 3.2, steps: 8 }, { onprogress });
    assert.deepEqual(steps.slice(0, 2), [1, 2]);
    assert.deepEqual(errors.filter((error) => error.includes("unknown message ID")), []);
  },

  async task() {
    const input = { name: "simulate-research-query", arguments: { topic: "a long topic\n".repeat(5000) } };
    let last;
    for await (last of client.experimental.tasks.callToolStream(input, undefined, { task: {} }));
    assert.ok(JSON.stringify(last.result).length <= BUDGET, JSON.stringify(last));
    assert.ok((await readAll(last.result._meta["tailspool/stream"])).includes(input.arguments.topic));
  },

  async store() {
    assert.match(textOf(await call("tailspool_list")), /^large /);
    assert.ok((await readAll("large")) === readFileSync("large.txt", "utf8"));
  },
};

client.setRequestHandler(types.CreateMessageRequestSchema, () => ({
  model: "none",
  role: "assistant",
  content: { type: "text", text: "sampled" },
}));
client.setRequestHandler(types.ElicitRequestSchema, () => ({ action: "accept", content: { name: "elicited" } }));
if (capabilities.roots) {
  client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///rooted" }] }));
}
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
// The client checks results against the output schemas that it has been shown.
await client.listTools();
await scenarios[scenario]();
await client.close();

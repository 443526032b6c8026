// Usage: conformance_client.js [TAILSPOOL] URL
// The official client, as the conformance suite's client scenarios want it: on its own HTTP
// transport, or on stdio with the proxy speaking HTTP for it.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [url, command] = process.argv.slice(2).reverse();
const capabilities = { elicitation: { form: { applyDefaults: true } } };
const client = new Client({ name: "test", version: "1" }, { capabilities });
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: {} }));
await client.connect(
  command
    ? new StdioClientTransport({ command, args: ["mcp", "--url", url], env: process.env })
    : new StreamableHTTPClientTransport(new URL(url)),
);
if (process.env.MCP_CONFORMANCE_SCENARIO !== "initialize") {
  const { tools } = await client.listTools();
  await client.callTool({ name: tools[0].name, arguments: { a: 1, b: 2 } });
}
await client.close();

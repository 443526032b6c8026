// Usage: http_bridge.js COMMAND...
// Serves a stdio server over streamable HTTP, one process a session, since the conformance suite
// speaks only HTTP. Both transports are the official SDK's.
import { randomUUID } from "node:crypto";

import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { createMcpExpressApp } from "@modelcontextprotocol/sdk/server/express.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

const [command, ...args] = process.argv.slice(2);
const sessions = new Map();

async function openSession() {
  const stdio = new StdioClientTransport({ command, args, env: process.env });
  const http = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, http),
  });
  // On stdio nothing says which request a message belongs to, so it goes with the latest.
  let latest;
  http.onmessage = (message) => {
    if (message.method && "id" in message) latest = message.id;
    stdio.send(message);
  };
  stdio.onmessage = (message) => {
    if (!message.method && message.id === latest) latest = undefined;
    http.send(message, { relatedRequestId: latest }).catch(console.error);
  };
  http.onclose = () => stdio.close();
  await stdio.start();
  return http;
}

const app = createMcpExpressApp();
app.all("/mcp", async (request, response) => {
  const session = sessions.get(request.headers["mcp-session-id"]) ?? (await openSession());
  await session.handleRequest(request, response, request.body);
});
const server = app.listen(0, "127.0.0.1", () => console.log(`listening on port ${server.address().port}`));

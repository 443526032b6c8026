// Scripted runs at chosen times and costs, for what real agents cannot be made to do: many runs, over many days.

/** The agent's own figures are left out, so each run is priced: a million tokens of Sonnet cost $3, and of Haiku $1. */
export async function recordRun(served, stream, options = {}) {
  const {
    at = "2026-03-04T02:15:00Z",
    asked = `Task ${stream}`,
    model = "claude-sonnet-4-5",
    tokens = 100_000,
  } = options;
  const { repo = "/work/shop", file, says = "Done.", toolError, error, code = 0, seconds = 90, labels } = options;
  const start = new Date(at).getTime();
  const record = (ms, rest) => ({ time: new Date(start + ms), source: "stdout", ...rest });
  const json = (value) => record(1000, { text: JSON.stringify(value) });
  const answer = (id, block, input_tokens) => {
    const usage = { input_tokens, output_tokens: 0 };
    const message = { id: `${stream}-${start}-${id}`, model, stop_reason: "end_turn", content: [block], usage };
    return json({ type: "assistant", message });
  };
  const call = (name, input, content, is_error) => [
    answer(name, { type: "tool_use", id: name, name, input }, 0),
    json({ type: "user", message: { content: [{ type: "tool_result", tool_use_id: name, content, is_error }] } }),
  ];
  const event = (ms, reason, text, fields) => record(ms, { source: "supervisor", reason, text, fields });
  await served.client.append(stream, [
    event(0, "started", "claude, attempt 1", { program: "claude", attempt: 1 }),
    json({ type: "system", subtype: "init", model, cwd: repo, session_id: `${stream}-${start}` }),
    json({ type: "user", message: { content: asked } }),
    ...(file ? call("Edit", { file_path: `${repo}/${file}`, old_string: "a", new_string: "b" }, "Edited.", false) : []),
    ...(toolError ? call("Bash", { command: "make" }, toolError, true) : []),
    answer("last", { type: "text", text: says }, tokens),
    ...(error ? [record(2000, { source: "stderr", level: "error", text: error })] : []),
    event(1000 * seconds, "exited", `exit status ${code}`, { code, attempt: 1 }),
  ]);
  if (labels) await served.request("PATCH", `v1/streams/${stream}`, { labels });
}

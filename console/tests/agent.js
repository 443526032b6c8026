// Lines in the format that one agent prints, for tests that need an exact text in them.

const line = (type, block, rest) => JSON.stringify({ type, message: { content: [block] }, ...rest });

export const prompt = (text, rest) => JSON.stringify({ type: "user", message: { content: text }, ...rest });
export const says = (text, rest) => line("assistant", { type: "text", text }, rest);
export const calls = (id, name, input, rest) => line("assistant", { type: "tool_use", id, name, input }, rest);
export const returns = (id, content, rest) => line("user", { type: "tool_result", tool_use_id: id, content }, rest);
export const fails = (id, content, rest) =>
  line("user", { type: "tool_result", tool_use_id: id, content, is_error: true }, rest);

/** A message that costs so many tokens of a model that has a price. */
export function spends(id, input_tokens) {
  const message = { id, model: "claude-sonnet-4-5", stop_reason: "end_turn", content: [{ type: "text", text: id }] };
  return JSON.stringify({ type: "assistant", message: { ...message, usage: { input_tokens, output_tokens: 0 } } });
}

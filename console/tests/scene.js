// A scripted run of an agent that fails once and then succeeds.

const FILES = ["src/cart.rs", "src/tax.rs", "src/invoice.rs", "tests/checkout.rs"];
const CRATES = ["serde", "rust_decimal", "tokio", "tracing", "hyper", "sqlx", "axum", "shop"];
const FAILURE = `Exit code 101
test tax::rounds_half_up ... FAILED
assertion \`left == right\` failed: 19.99 at 8.25% is 21.64, got 21.65
test result: FAILED. 83 passed; 1 failed`;

export async function recordScene(served, stream = "nightly", start = Date.parse("2026-03-04T02:15:00Z")) {
  const records = [];
  let [now, calls, seed] = [start, 0, 7];
  const random = (most) => (seed = (seed * 48_271) % 2_147_483_647) % most;
  const add = (ms, record) => records.push({ time: new Date((now += ms)), source: "stdout", ...record });
  const json = (ms, value) => add(ms, { text: JSON.stringify(value) });
  const stderr = (ms, text) => add(ms, { source: "stderr", text });
  const event = (reason, level, text, fields) => add(3, { source: "supervisor", reason, level, text, fields });
  const message = (type, ms, block) => json(ms, { type, message: { content: [block] } });
  const say = (text) => message("assistant", 1500 + random(3000), { type: "text", text });

  function tool(name, input, content, isError = false, meanwhile = () => {}) {
    const id = `call_${calls++}`;
    message("assistant", 900 + random(2500), { type: "tool_use", id, name, input });
    meanwhile();
    message("user", 40 + random(300), { type: "tool_result", tool_use_id: id, content, is_error: isError });
  }

  function test(passes, crates) {
    tool(
      "Bash",
      { command: "cargo test --workspace" },
      passes ? "test result: ok. 84 passed; 0 failed" : FAILURE,
      !passes,
      () => {
        for (let left = crates; left > 0; left--) {
          const name = CRATES.at(-1 - ((left - 1) % CRATES.length));
          stderr(150 + random(900), `\x1b[1;32m   Compiling\x1b[0m ${name} v0.${1 + random(9)}.${random(20)}`);
        }
        if (random(3) === 0) stderr(400, "\x1b[1;33mwarning\x1b[0m: unused variable: `rate` in src/tax.rs:41");
      },
    );
  }

  function work(rounds) {
    for (let round = 0; round < rounds; round++) {
      const file_path = FILES[random(FILES.length)];
      tool("Read", { file_path }, "pub fn total(items: &[Item], rate: Rate) -> Money {");
      tool("Edit", { file_path }, "The file has been updated.");
      test(false, 3 + random(40));
    }
  }

  function begin(attempt) {
    event("started", "info", `claude, attempt ${attempt}`, { program: "claude", attempt });
    json(700, { type: "system", subtype: "init", model: "scripted", session_id: `session-${attempt}` });
  }

  begin(1);
  say("I will run the tests first, to see what fails.");
  work(11);
  stderr(9000, "error: API Error: 529 Overloaded");
  stderr(6000, "error: API Error: 529 Overloaded");
  event("exited", "error", "exit status 1", { code: 1, attempt: 1 });
  event("restarting", "warn", "overloaded; restart 1 of 5 in 20s", { cause: "transient", attempt: 1 });
  now += 20_000;
  begin(2);
  work(6);
  say(
    "Tax is rounded for each item and then summed, so a cart can be off by a cent. It should be rounded once, on the total.",
  );
  tool("Grep", { pattern: "round_dp" }, "src/tax.rs:41\nsrc/invoice.rs:118");
  stderr(300, `connecting to postgres://shop:${"s3cr".repeat(3)}@db.internal/shop_test`);
  const old_string = "items.iter().map(|item| item.tax(rate).round_dp(2)).sum()";
  const new_string = "items.iter().map(|item| item.tax(rate)).sum::<Money>().round_dp(2)";
  tool("Edit", { file_path: "src/tax.rs", old_string, new_string }, "The file has been updated.");
  test(true, 2);
  const result = "All 84 tests pass. Tax was rounded for each item; it is now rounded once.";
  say(result);
  const usage = { input_tokens: 42_000, output_tokens: 8200 };
  json(200, { type: "result", subtype: "success", result, usage, total_cost_usd: 3.3 });
  event("exited", "info", "exit status 0", { code: 0, attempt: 2 });

  await served.client.append(stream, records);
  const labels = { team: "checkout", repo: "shop" };
  await served.request("PATCH", `v1/streams/${stream}`, { labels, state: "exited", exit_code: 0, restarts: 1 });
}

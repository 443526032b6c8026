// Compiled against the declarations by scripts/lint, and never run.

import { Client, type Item, TailspoolError } from "tailspool";

export function show(item: Item): string {
  switch (item.kind) {
    case "gap":
      return `${item.reason} ${item.lost ?? "?"}`;
    case "withheld":
      return item.count.toFixed();
    default:
      return `${item.seq.toFixed()} ${item.text}`;
  }
}

export async function use(client: Client, error: TailspoolError): Promise<boolean> {
  for await (const item of client.watch("s", { tail: 1, source: ["a"] })) show(item);
  await client.append("s", ["a", { text: "b", level: "warn" }]);
  // @ts-expect-error: no such level
  await client.page("s", { level: "loud" });
  // @ts-expect-error: no such kind
  return error.kind === "other";
}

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
  for await (const page of client.searchPages("x", { failed: true })) page.matches[0]?.excerpt.match.trim();
  (await client.usage({ by: ["day", "label:team"] })).rows[0]?.["label:team"]?.trim();
  // @ts-expect-error: no such key
  await client.usage({ by: "month" });
  // @ts-expect-error: no such level
  await client.page("s", { level: "loud" });
  // @ts-expect-error: no such kind
  return error.kind === "other";
}

// The real binary, with a store and an environment of its own.

import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { Client } from "../../clients/typescript/src/index.js";

const BINARY = process.env.TAILSPOOL_BINARY ?? fileURLToPath(new URL("../../target/debug/tailspool", import.meta.url));
const LAB = fileURLToPath(new URL("../../tests/support/agent-lab/lab", import.meta.url));

export class Served {
  home = mkdtempSync(join(tmpdir(), "console-"));
  binary = BINARY;
  #env = { PATH: "/usr/bin:/bin", HOME: this.home, TAILSPOOL_DIR: join(this.home, "store") };
  #children = new Set();
  #server;
  #tokens = 0;

  static async start(...flags) {
    const served = new Served();
    served.admin = served.token("read,content,write,admin");
    await served.serve(...flags);
    served.client = new Client(served.url, served.admin);
    return served;
  }

  /** On the same port as before, if any. */
  async serve(...flags) {
    this.#server = this.spawn("serve", "--listen", this.url ? new URL(this.url).host : "127.0.0.1:0", ...flags);
    const [said] = await Promise.race([once(this.#server.stdout, "data"), once(this.#server, "exit")]);
    this.url = `${/http:\S+/.exec(said)[0]}/`;
  }

  async stop(signal) {
    this.#server.kill(signal);
    await once(this.#server, "exit");
  }

  signal(signal) {
    this.#server.kill(signal);
  }

  call(args, input = "") {
    return execFileSync(BINARY, args, {
      env: this.#env,
      cwd: this.home,
      input,
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  }

  spawn(...args) {
    const child = spawn(BINARY, args, { env: this.#env, cwd: this.home, stdio: ["pipe", "pipe", "ignore"] });
    this.#children.add(child);
    child.on("exit", () => this.#children.delete(child));
    return child;
  }

  /** Runs a bash script among real agents, in the lab, on this store. The scenario is a name, or a file. */
  lab(scenario, script) {
    const onStore = `export TAILSPOOL_DIR='${this.#env.TAILSPOOL_DIR}'\n${script}`;
    const args = ["run", join(this.home, "lab"), scenario, onStore, dirname(BINARY)];
    return promisify(execFile)(LAB, args, { env: { ...this.#env, PYTHONDONTWRITEBYTECODE: "1" } });
  }

  token(scope, name = `token-${this.#tokens++}`) {
    return this.call(["token", "create", name, "--scope", scope]);
  }

  async request(method, path, body) {
    const headers = { authorization: `Bearer ${this.admin}`, "content-type": "application/json" };
    const response = await fetch(this.url + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    return text;
  }

  async watches() {
    return Number(/^tailspool_watches (\d+)/m.exec(await this.request("GET", "metrics"))[1]);
  }

  async close() {
    await Promise.all([...this.#children].map((child) => (child.kill("SIGKILL"), once(child, "exit"))));
    rmSync(this.home, { recursive: true, force: true });
  }
}

/** `line 1` and so on. */
export function lines(first, last) {
  return Array.from({ length: last - first + 1 }, (_, index) => `line ${first + index}`);
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

/** The tests' libraries are the npm package's development dependencies. */
export const require = createRequire(new URL("../../../bindings/wasm/", import.meta.url));

/** The real server, under the `python` on the path, with a directory of its own. */
export class Server {
  data = mkdtempSync(join(tmpdir(), "quorate-wallet-"));
  port = "0";
  /** What it has written to standard error since it started. */
  log = "";
  #child;

  async start() {
    const script = fileURLToPath(new URL("../server/serve.py", import.meta.url));
    this.#child = spawn("python", [script, "--port", this.port, "--data", this.data], {
      stdio: ["ignore", "pipe", "pipe"],
    });
    this.log = "";
    this.#child.stderr.on("data", (text) => (this.log += text));
    for await (const line of createInterface(this.#child.stdout)) {
      [this.url, this.port] = /http:\/\/127\.0\.0\.1:(\d+)/.exec(line);
      this.#child.stdout.resume();
      return;
    }
    throw new Error(`the server did not start: ${this.log}`);
  }

  async stop() {
    if (this.#child.kill()) await once(this.#child, "exit");
  }

  async remove() {
    await this.stop();
    rmSync(this.data, { recursive: true });
  }
}

/** Waits for `condition` to give something true, and returns that. */
export async function until(condition) {
  for (const deadline = Date.now() + 600_000; Date.now() < deadline; await sleep(50)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`this never held: ${condition}`);
}

/** Flips a bit in the MtA message among these, which is the only long one. */
export function tamper(messages) {
  return messages.map((message) => {
    const bytes = Buffer.from(message, "base64");
    if (bytes.length > 500) bytes[300] ^= 1;
    return bytes.toString("base64");
  });
}

/** Starts `millrace dev`, with its real broker, for all the tests. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const ADMIN_TOKEN = "admin-token-of-the-browser-tests";
export const READER_TOKEN = "reader-token-of-the-browser-tests";
export const BINARY = process.env.MILLRACE ?? "../target/debug/millrace";

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export default async function start() {
  // A node that is already running, with these tokens, saves the wait while writing a test.
  if (process.env.MILLRACE_TEST_URL) return;
  const [folder, listen] = [await mkdtemp(join(tmpdir(), "millrace-console-")), `127.0.0.1:${await freePort()}`];
  const flags = ["--no-demo", "--listen", listen, "--data-dir", folder, "--kafka-port", "0", "--registry-port", "0"];
  const dev = spawn(BINARY, ["dev", ...flags], {
    env: { ...process.env, MILLRACE_TOKEN: ADMIN_TOKEN, MILLRACE_READER_TOKEN: READER_TOKEN },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(dev, "exit");
  const ready = new Promise((resolve) =>
    createInterface(dev.stdout).on("line", (line) => line.includes("Ctrl-C") && resolve(true)),
  );
  if ((await Promise.race([ready, exited])) !== true) throw new Error("millrace dev ended before it was ready");
  process.env.MILLRACE_TEST_URL = `http://${listen}`;

  return async () => {
    dev.kill("SIGINT");
    await exited;
    await rm(folder, { recursive: true });
  };
}

// Runs the firn at $FIRN_BINARY.

import assert from "node:assert/strict";
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

export const ROOT = join(__dirname, "../..");

export async function waitUntil(condition: () => unknown): Promise<void> {
  const deadline = performance.now() + 60_000;
  while (!(await condition())) {
    assert.ok(performance.now() < deadline, "still waiting after 60 s");
    await sleep(10);
  }
}

export function run(command: string, args: string[], options: { cwd?: string; env?: NodeJS.ProcessEnv } = {}) {
  return promisify(execFile)(command, args, { timeout: 120_000, ...options });
}

/** Runs `start` when a test first needs its result, so that nothing is left running if all tests are filtered out. */
export function onFirstUse<T>(start: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => (result ??= start());
}

export interface RealNode {
  address: string;
  process: ChildProcess;
}

/** A cluster for one test file, which ends with it. */
export class RealCluster {
  readonly dir = mkdtempSync(join(tmpdir(), "firn-test-"));
  readonly #binary = process.env.FIRN_BINARY ?? assert.fail("FIRN_BINARY is not set; run test.sh");
  readonly #processes: ChildProcess[] = [];

  constructor() {
    after(() => {
      this.#processes.forEach((child) => child.kill("SIGKILL"));
      rmSync(this.dir, { recursive: true, maxRetries: 5 });
    });
  }

  firn(...args: string[]) {
    return run(this.#binary, args);
  }

  async createTag(name: string, ...flags: string[]): Promise<string> {
    await this.firn("tag", "create", name, "--data-dir", this.dir, ...flags);
    return name;
  }

  async startNode(...flags: string[]): Promise<RealNode> {
    const child = spawn(this.#binary, ["serve", "--listen", "127.0.0.1:0", "--data-dir", this.dir, ...flags]);
    this.#processes.push(child);
    let log = "";
    child.stderr.on("data", (text) => (log += text));
    // Otherwise the test file would wait for the node, which is only killed after it.
    child.unref();
    child.stdio.forEach((pipe) => (pipe as Socket).unref());
    await waitUntil(() => {
      assert.equal(child.exitCode, null, log);
      return log.includes('"message":"ready"');
    });
    const listening = /^.*"message":"listening".*$/m.exec(log) ?? assert.fail(log);
    return { address: JSON.parse(listening[0]).address, process: child };
  }
}

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";
import { Client } from "../src";
import { fake } from "./fake-node";
import { RealCluster, run } from "./real-node";

const cluster = new RealCluster();

test("cluster workers and threads get values of their own", async () => {
  await cluster.createTag("workers");
  const env = { FIRN_URL: (await cluster.startNode()).address };
  const { stdout } = await run(process.execPath, [join(__dirname, "workers.js")], { env });
  assert.equal(new Set(stdout.match(/\d+/g)).size, 12);
});

test("a clone or a log line shows neither held values nor the token", async (t) => {
  const client = new Client((await fake(t, "ok")).address, { token: "secret", prefetchMaxAgeMs: 600_000 });
  await client.next();
  assert.deepEqual(structuredClone([client, client.rangeCounter("a")]), [{}, {}]);
  assert.doesNotMatch(inspect(client, { depth: null }), /secret/);
});

test("a waiting call keeps the process alive, and a fetch in the background does not", async (t) => {
  const node = await fake(t, "500", "ok", "drip");
  // The fetch ahead never ends. The program lingers to let it begin.
  const program = `
    const { Client } = require(${JSON.stringify(join(__dirname, "../src"))});
    new Client("${node.address}", { prefetchMaxAgeMs: 600000, timeoutMs: 600000 })
      .nextString().then((id) => setTimeout(console.log, 200, id));`;
  assert.match((await run(process.execPath, ["-e", program])).stdout, /^\d+\n$/);
});

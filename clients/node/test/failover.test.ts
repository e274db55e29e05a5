import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { inspect } from "node:util";
import { Client, Layout, UnavailableError } from "../src";
import { fake } from "./fake-node";
import { RealCluster, waitUntil } from "./real-node";

const cluster = new RealCluster();

test("killing one node of three fails no call and repeats no value", async () => {
  const nodes = [await cluster.startNode(), await cluster.startNode(), await cluster.startNode()];
  const urls = nodes.map((node) => node.address);
  const [plain, ahead] = [new Client(urls), new Client(urls, { prefetchMaxAgeMs: 50 })];
  const tag = await cluster.createTag("survivors", "--step", "20");
  const times = (length: number, call: () => Promise<bigint>) => Promise.all(Array.from({ length }, call));
  const ids: bigint[] = [];
  const numbers: bigint[] = [];

  async function work(kills: boolean) {
    for (let turn = 0; turn < 100; turn++) {
      if (kills && turn === 30) {
        nodes[0].process.kill("SIGKILL");
      }
      ids.push(await plain.next(), ...(await plain.take(10)), ...(await times(100, () => ahead.next())));
      numbers.push(await plain.counter(tag).next(), ...(await times(5, () => plain.rangeCounter(tag).next())));
    }
  }

  await Promise.all([true, false, false].map(work));
  assert.equal(new Set(ids).size, 3 * 100 * 111);
  assert.equal(new Set(numbers).size, 3 * 100 * 6);
});

test("a frozen node is left, and gets its place back", async () => {
  const [frozen, other] = [await cluster.startNode(), await cluster.startNode()];
  // The timeout is below a patient attempt's, so the call fails unless the node is left early.
  const client = new Client([frozen.address, other.address], { timeoutMs: 5000 });
  const worker = async () => new Layout().decode(await client.next()).worker;
  const preferred = await worker();
  frozen.process.kill("SIGSTOP");
  await waitUntil(async () => (await worker()) !== preferred);
  frozen.process.kill("SIGCONT");
  await waitUntil(async () => (await worker()) === preferred);
});

test("a node is not asked again until it is ready", async (t) => {
  const [first, second] = [await fake(t, "500"), await fake(t, "ok")];
  first.ready = false;
  const counter = new Client([first.address, second.address]).counter("a");
  await waitUntil(async () => (await counter.next()) && first.probes.length >= 2);
  assert.equal(first.asked.length, 1);
  assert.equal(first.probes[0], "/readyz?stores");
});

test("a failing tag does not keep IDs from a node", async (t) => {
  const client = new Client((await fake(t, "503 3600", "ok")).address);
  await assert.rejects(client.counter("a").next(), /UnavailableError: .* 503 scripted: why/);
  assert.ok((await client.next()) > 0n);
});

test("a connection that was closed while idle is no failure", async (t) => {
  const [first, second] = [await fake(t, "ok", "down", "ok"), await fake(t, "ok")];
  const client = new Client([first.address, second.address]);
  assert.ok((await client.next()) < (await client.next()));
  assert.deepEqual(second.asked, []);
});

test("an unreachable cluster gives one error that names each node", async (t) => {
  const [down, dead] = [await fake(t, "down"), await cluster.startNode()];
  dead.process.ref();
  dead.process.kill("SIGKILL");
  await once(dead.process, "exit");
  const urls = [`${down.address}/secret`, `${dead.address}/secret`];
  await assert.rejects(new Client(urls, { token: "secret", prefetchMaxAgeMs: 1000 }).next(), (error: Error) => {
    assert.match(error.message, new RegExp(`${down.address}: socket hang up; http://${dead.address}: .*REFUSED`));
    return error instanceof UnavailableError && !inspect(error, { depth: null }).includes("secret");
  });
});

for (const answer of ["frozen", "drip"]) {
  test(`the timeout ends every waiting call: ${answer}`, { timeout: 5000 }, async (t) => {
    const client = new Client((await fake(t, answer)).address, { timeoutMs: 200, prefetchMaxAgeMs: 1000 });
    const calls = Array.from({ length: 100 }, () => [client.next(), client.take(1)]).flat();
    await Promise.all(calls.map((call) => assert.rejects(call, UnavailableError)));
  });
}

test("an answer that is too large is not used", async (t) => {
  const [first, second] = [await fake(t, { status: 400, body: "x".repeat(100_000) }), await fake(t, "ok")];
  await new Client([first.address, second.address]).next();
  assert.equal(second.asked.length, 1);
});

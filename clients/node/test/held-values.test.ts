// Prefetched IDs and held ranges.

import assert from "node:assert/strict";
import { test } from "node:test";
import { AnswerError, Client, type Counter, Layout } from "../src";
import { fake } from "./fake-node";
import { onFirstUse, RealCluster, waitUntil } from "./real-node";

const cluster = new RealCluster();
const address = onFirstUse(async () => (await cluster.startNode()).address);

async function inTurn(source: Counter, count: number): Promise<bigint[]> {
  const values = [];
  while (values.length < count) {
    values.push(await source.next());
  }
  return values;
}

test("batches grow with demand", async (t) => {
  const node = await fake(t, "ok");
  const ids = await inTurn(new Client(node.address, { prefetchMaxAgeMs: 600_000 }), 10_000);
  assert.ok(ids.slice(1).every((id, index) => id > ids[index]));
  assert.ok(node.asked.length < 100);
});

test("the next batch is fetched ahead, and serves without a node", async (t) => {
  const node = await fake(t, "ok", "ok", "400");
  const client = new Client(node.address, { prefetchMaxAgeMs: 600_000 });
  const first = await client.next();
  await waitUntil(() => node.asked.length === 2);
  const held = node.asked.reduce((sum, target) => sum + Number(target.split("=")[1]), 0);
  assert.equal(new Set([first, ...(await inTurn(client, held - 1))]).size, held);
  await assert.rejects(client.next(), AnswerError);
});

test("no ID is older than the maximum age, even if no timer could run", async () => {
  const client = new Client(await address(), { prefetchMaxAgeMs: 50 });
  for (let i = 0; i < 3; i++) {
    await client.next();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100); // blocks the event loop
    const called = Date.now();
    assert.ok(new Layout().decode(await client.nextString()).time.getTime() >= called - 51);
  }
});

test("concurrent calls never get the same value", async () => {
  const tag = await cluster.createTag("concurrent", "--step", "10");
  const [plain, ahead] = [new Client(await address()), new Client(await address(), { prefetchMaxAgeMs: 1000 })];
  for (const source of [plain, ahead, plain.counter(tag), plain.rangeCounter(tag)]) {
    const values = await Promise.all(Array.from({ length: 100 }, () => inTurn(source, 3)));
    assert.equal(new Set(values.flat()).size, 300);
  }
});

test("ranges follow the tag's delta with no gap, also above 2^53", async () => {
  const start = 2n ** 60n + 1n;
  const tag = await cluster.createTag("odd", `--start=${start}`, "--step=10", "--delta=2", "--remainder=1");
  const client = new Client(await address());
  for (let i = 0n; i < 50n; i++) {
    assert.equal(await client.rangeCounter(tag).next(), start + 2n * i);
  }
});

test("nothing of a strict tag is held", async () => {
  const tag = await cluster.createTag("invoices", "--strict");
  const client = new Client(await address());
  const [held, plain] = [client.rangeCounter(tag), client.counter(tag)];
  const values = [await held.next(), await plain.next(), await held.next(), ...(await held.take(2)), await held.next()];
  assert.deepEqual(values, [1n, 2n, 3n, 4n, 5n, 6n]);
});

test("a bad range is not used", async (t) => {
  const good = { first: "7", count: 2, delta: 1 };
  const answer = (change = {}) => ({ status: 200, body: JSON.stringify({ ...good, ...change }) });
  for (const change of [{ first: 1 }, { first: "-1" }, { count: 0 }, { delta: 0 }, { first: `${2n ** 63n - 1n}` }]) {
    const [first, second] = [await fake(t, answer(change)), await fake(t, answer())];
    assert.equal(await new Client([first.address, second.address]).rangeCounter("a").next(), 7n);
    assert.notEqual(second.asked.length, 0);
  }
});

test("a closed client serves nothing", async () => {
  const client = new Client(await address(), { prefetchMaxAgeMs: 600_000 });
  const sources = [client, client.rangeCounter(await cluster.createTag("closed"))];
  await Promise.all(sources.map((source) => source.next()));
  const inFlight = client.take(1);
  client.close();
  const calls = [inFlight, ...sources.map((source) => source.next())];
  await Promise.all(calls.map((call) => assert.rejects(call, /FirnError: the firn client is closed/)));
});

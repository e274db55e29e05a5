// The cases that all of firn's clients pass.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Client, FirnError, Layout } from "../src";
import { parseError } from "../src/routes";
import { fake } from "./fake-node";
import { ROOT } from "./real-node";

const cases = JSON.parse(readFileSync(join(ROOT, "../cases.json"), "utf8"));

for (const { layout, id, timeMs, datacenter, worker, sequence } of cases.layouts) {
  test(`layouts: ${id}`, () => {
    for (const form of [id, BigInt(id)]) {
      assert.deepEqual(new Layout(layout).decode(form), { time: new Date(timeMs), datacenter, worker, sequence });
    }
  });
}

for (const { name, ...spelled } of cases.presets) {
  test(`presets: ${name}`, () => {
    const id = 0x123456789abcdn;
    assert.deepEqual(new Layout({ fields: name }).decode(id), new Layout(spelled).decode(id));
  });
}

for (const { name, status, body, retryAfter, code, retryAfterMs, retried } of cases.errors) {
  test(`errors: ${name}`, async (t) => {
    const expected = { name: "AnswerError", status, code, retryAfterMs };
    assert.deepEqual({ ...parseError("node", { status, body, retryAfter }) }, { node: "node", ...expected });

    const [first, second] = [await fake(t, { status, body, retryAfter }), await fake(t, "ok")];
    const call = new Client([first.address, second.address]).next();
    await (retried ? call : assert.rejects(call, expected));
    assert.deepEqual([first.asked.length, second.asked.length], [1, Number(retried)]);
  });
}

for (const { name, count, body, ids } of cases.batches) {
  test(`batches: ${name}`, async (t) => {
    const [first, second] = [await fake(t, { status: 200, body }), await fake(t, "ok")];
    const taken = await new Client([first.address, second.address]).take(count);
    if (ids === null) {
      assert.equal(second.asked.length, 1);
    } else {
      assert.deepEqual(taken, ids.map(BigInt));
    }
  });
}

for (const { name, nodes: scripts, calls, succeeds, asked } of cases.retries) {
  test(`retries: ${name}`, async (t) => {
    const nodes = await Promise.all((scripts as string[][]).map((answers) => fake(t, ...answers)));
    const client = new Client(nodes.map((node) => node.address));
    for (let i = 0; i < calls; i++) {
      await (succeeds ? client.next() : assert.rejects(client.next(), FirnError));
    }
    const counts = nodes.map((node) => node.asked.length);
    assert.deepEqual(counts, asked);
  });
}

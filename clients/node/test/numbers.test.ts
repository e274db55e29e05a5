// Business numbers, from a real node.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../src";
import { RealCluster } from "./real-node";

const cluster = new RealCluster();

test("each key counts by itself, and a ref keeps its numbers", async () => {
  const tag = await cluster.createTag("invoices", "--keyed", "--format", "{key}-{n:3}");
  const invoices = new Client((await cluster.startNode()).address).numbers(tag);
  const key = '租户 "a+b"/&=%41 ';
  const ref = "#1";
  assert.deepEqual(await invoices.take(2, { key, ref }), [`${key}-001`, `${key}-002`]);
  assert.deepEqual(await invoices.take(2, { key, ref }), [`${key}-001`, `${key}-002`]);
  assert.deepEqual([await invoices.next({ key }), await invoices.next({ key: "b" })], [`${key}-003`, "b-001"]);
  await assert.rejects(invoices.next({ key, ref }), { code: "ref_reused" });
  await assert.rejects(invoices.next({ key, ref: "" }), { code: "bad_request" });
  await assert.rejects(invoices.take(1001, { key }), /RangeError: count/);
  // @ts-expect-error A number may have been rounded, and would then be another order's ref.
  await assert.rejects(invoices.next({ key, ref: 7 }), /TypeError: ref/);
});

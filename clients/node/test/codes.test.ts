// Looking codes up and redeeming them, on a real node.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../src";
import { RealCluster } from "./real-node";

const cluster = new RealCluster();

test("a code is redeemed once, however it is typed", async () => {
  const store = ["--data-dir", cluster.dir];
  await cluster.firn("code", "create", "coupons", "--kind", "stored", ...store);
  const issued = await cluster.firn("code", "issue", "coupons", "--count", "1", "--value", "九折", ...store);
  const text = issued.stdout.trim();
  const coupons = new Client((await cluster.startNode()).address).codes("coupons");
  const live = await coupons.resolve(text);
  assert.deepEqual([live.text, live.value, live.redeemedAt, typeof live.number], [text, "九折", undefined, "bigint"]);
  const redeemed = await coupons.redeem(` ${text.toUpperCase()}-`, "订单 1&2");
  assert.ok(Number(redeemed.redeemedAt) > 0);
  assert.equal(redeemed.by, "订单 1&2");
  assert.deepEqual([await coupons.redeem(text, "订单 1&2"), await coupons.resolve(text)], [redeemed, redeemed]);
  await assert.rejects(coupons.redeem(text, "another"), { code: "code_redeemed" });
  await assert.rejects(coupons.redeem("../x", "another"), { code: "bad_request" });
});

// Mistakes that are caught before any node is asked.

import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { Client, Layout } from "../src";
import { fake } from "./fake-node";

test("bad settings are refused without showing secrets", () => {
  const isClear = (error: Error) => error instanceof RangeError && !inspect(error).includes("secret");
  for (const urls of [[], "ftp://127.0.0.1", "http://me:secret@127.0.0.1", "127.0.0.1:secret", "127.0.0.1/?secret"]) {
    assert.throws(() => new Client(urls), isClear);
  }
  for (const options of [{ token: "secret\n" }, { timeoutMs: 0 }, { prefetchMaxAgeMs: NaN }, { caFile: __filename }]) {
    assert.throws(() => new Client("127.0.0.1:1", options), isClear);
  }
});

test("bad tags and counts are refused", async (t) => {
  const client = new Client((await fake(t, "ok")).address);
  for (const tag of ["", "a/b", "..", "a b", "a\n"]) {
    assert.throws(() => client.counter(tag), /RangeError: tag/);
  }
  for (const count of [0, 100_001, 1.5]) {
    await assert.rejects(client.take(count), /RangeError: count/);
  }
});

test("bad layouts and IDs are refused", () => {
  for (const fields of ["other", "time:41,worker:9", "time:41,worker:5,worker:5,seq:12", "time:50,worker:10,seq:12"]) {
    assert.throws(() => new Layout({ fields }), /RangeError: fields/);
  }
  for (const id of [-1n, 2n ** 63n, "0x10", ""]) {
    assert.throws(() => new Layout().decode(id), /not an ID/);
  }
  assert.throws(() => new Layout({ fields: "time:32,worker:5,seq:16" }).decode(2n ** 53n), /too great/);
  // @ts-expect-error A number is refused by the types as well.
  assert.throws(() => new Layout().decode(4206599), TypeError);
});

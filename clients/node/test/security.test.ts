import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { inspect } from "node:util";
import { Client } from "../src";
import { onFirstUse, RealCluster, run } from "./real-node";

const cluster = new RealCluster();

/** Starts a node that has a token, and a certificate from a private authority. */
async function startSecureNode({ dir }: RealCluster) {
  for (const flags of [
    "-subj /CN=authority -keyout ca.key -out ca.pem",
    "-subj /CN=node -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1",
  ]) {
    const args = `req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 ${flags}`.split(" ");
    await run("openssl", args, { cwd: dir });
  }
  const { stdout: line, stderr: secret } = await cluster.firn("token", "new", "web");
  writeFileSync(`${dir}/tokens`, line);
  const flags = [`--tokens-file=${dir}/tokens`, `--tls-cert=${dir}/cert.pem`, `--tls-key=${dir}/key.pem`];
  const { address } = await cluster.startNode(...flags);
  return { url: `https://${address}`, token: secret.trim(), caFile: `${dir}/ca.pem` };
}

const secure = onFirstUse(() => startSecureNode(cluster));

test("a token and a private authority", async () => {
  const { url, token, caFile } = await secure();
  const client = new Client(url, { token, caFile });
  assert.ok((await client.next()) < (await client.take(10_000))[0]);
});

test("a bad token gives one clear error", async () => {
  const { url, caFile } = await secure();
  const client = new Client(url, { token: "wrong-secret", caFile, prefetchMaxAgeMs: 1000 });
  await assert.rejects(client.next(), (error: Error) => {
    assert.match(String(error), new RegExp(`^AnswerError: ${url}: 401 unauthorized`));
    return !inspect(error).includes("wrong-secret");
  });
});

test("a certificate from an unknown authority is refused", async () => {
  const { url, token } = await secure();
  await assert.rejects(new Client(url, { token }).next(), /UnavailableError: .*certificate/);
});

import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { RealCluster, ROOT, run } from "./real-node";

const cluster = new RealCluster();

test("the installed tarball runs the README's example", async () => {
  const cwd = cluster.dir;
  const built = await run(join(ROOT, "package.sh"), ["dist", "0.0.0-20261229050000-abcdef123456+dirty"], { cwd });
  const tarball = built.stdout.trim();
  assert.equal(basename(tarball), "firn-client-0.0.0-20261229050000-abcdef123456-dirty.tgz");
  writeFileSync(join(cwd, "package.json"), "{}");
  await run("npm", ["install", "--offline", "--no-audit", "--no-update-notifier", tarball], { cwd });
  assert.ok(existsSync(join(cwd, "node_modules/firn-client/build/src/index.d.ts")));

  const example = /```js\n(.*?)```/s.exec(readFileSync(join(ROOT, "README.md"), "utf8")) ?? assert.fail("no example");
  writeFileSync(join(cwd, "example.mjs"), example[1]);
  await cluster.createTag("orders");
  const env = { FIRN_URL: (await cluster.startNode()).address };
  const { stdout } = await run(process.execPath, ["example.mjs"], { cwd, env });
  assert.match(stdout, /^ID \d{18,19}\nmade at 2.*\n\{"orderNumber":"1"\}\n$/);
});

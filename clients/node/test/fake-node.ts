// A node that gives scripted answers.

import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";

/** A word of cases.json's retries, "drip" (a body that never ends), or a whole answer. */
export type Script = string | { status: number; body: string; retryAfter?: string };

let lastId = 0; // shared, as in a cluster

/** Starts a node that gives its answers in turn and repeats the last. It stops with the test. */
export async function fake(t: TestContext, ...answers: Script[]) {
  const node = { address: "", asked: [] as string[], probes: [] as string[], ready: true };
  const server = createServer(({ url = "" }, response) => {
    if (url.startsWith("/readyz")) {
      node.probes.push(url);
      response.writeHead(node.ready ? 200 : 503).end("ready\n");
    } else {
      node.asked.push(url);
      reply(response, url, answers[Math.min(node.asked.length, answers.length) - 1]);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  node.address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  t.after(() => server.close().closeAllConnections());
  return node;
}

function reply(response: ServerResponse, url: string, answer: Script): void {
  if (typeof answer === "object") {
    response.writeHead(answer.status, answer.retryAfter ? { "Retry-After": answer.retryAfter } : {}).end(answer.body);
  } else if (answer === "ok") {
    response.end(Array.from({ length: Number(url.split("count=")[1]) }, () => `${++lastId}\n`).join(""));
  } else if (answer === "down") {
    response.destroy();
  } else if (answer === "cut") {
    response.writeHead(200, { "Content-Length": 4 }).write("1\n", () => response.destroy());
  } else if (answer === "drip") {
    const timer = setInterval(() => response.write("1"), 20);
    response.on("close", () => clearInterval(timer));
  } else if (answer !== "frozen") {
    const [status, retryAfter] = answer.split(" ");
    const body = JSON.stringify({ error: { code: "scripted", message: "why" } });
    reply(response, url, { status: Number(status), retryAfter, body });
  }
}

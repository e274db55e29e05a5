// A program that fills its buffers, then starts a cluster worker and a thread. Each prints the values that it gets.

import cluster from "node:cluster";
import { isMainThread, Worker } from "node:worker_threads";
import { Client } from "../src";

async function main(): Promise<void> {
  const client = new Client(process.env.FIRN_URL ?? "", { prefetchMaxAgeMs: 600_000 });
  const print = async () => console.log(await client.nextString(), await client.rangeCounter("workers").nextString());
  await print();
  if (cluster.isPrimary && isMainThread) {
    cluster.fork();
    new Worker(__filename);
  }
  await print();
  cluster.worker?.disconnect();
}

void main();

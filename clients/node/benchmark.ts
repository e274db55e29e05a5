// Measures calls a second in one process, against a running node that has the tag "bench".
//
// Usage: npx tsc && node build/benchmark.js URL

import { randomUUID } from "node:crypto";
import { availableParallelism, loadavg } from "node:os";
import { Client } from "./src";

const ROUNDS = 3;

/** Prints the median rate by the clock, and by this process's CPU time, which a busy machine changes less. */
async function measure(name: string, calls: number, call: () => unknown): Promise<void> {
  const byClock = [];
  const byCpu = [];
  for (let round = 0; round < ROUNDS; round++) {
    const [clock, cpu] = [performance.now(), process.cpuUsage()];
    for (let i = 0; i < calls; i++) {
      await call();
    }
    const { user, system } = process.cpuUsage(cpu);
    byClock.push((calls * 1e3) / (performance.now() - clock));
    byCpu.push((calls * 1e6) / (user + system));
  }
  console.log(`${name.padEnd(32)}${median(byClock)} /s${median(byCpu)} /CPU s`);
}

function median(rates: number[]): string {
  const middle = rates.sort((a, b) => a - b)[Math.floor(rates.length / 2)];
  return Math.round(middle).toLocaleString("en").padStart(12);
}

async function main(url: string): Promise<void> {
  const plain = new Client(url);
  const ahead = new Client(url, { prefetchMaxAgeMs: 1000 });
  const counter = plain.rangeCounter("bench");
  await measure("randomUUID(), the baseline", 3_000_000, randomUUID);
  await measure("next()", 3000, () => plain.next());
  await measure("next(), prefetch", 3_000_000, () => ahead.next());
  await measure("nextString(), prefetch", 3_000_000, () => ahead.nextString());
  await measure("next() of a range counter", 3_000_000, () => counter.next());
  console.log(`Node ${process.version}, ${availableParallelism()} cores, load average ${loadavg()[0].toFixed(1)}`);
}

void main(process.argv[2]);

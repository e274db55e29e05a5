// Where values come from.

import { type FetchBatch, ValueBuffer } from "./buffer";
import type { Cluster } from "./cluster";
import { Queue } from "./queue";
import type { Route } from "./routes";

const MAX_REQUESTS = 16; // at a time, so that a burst of calls does not open a connection each

/** IDs, or one counter. With `fetchBatch`, single values come from a buffer. */
export class Source {
  readonly #cluster: Cluster;
  readonly #timeoutMs: number;
  readonly #route: (count: number) => Route<BigInt64Array>;
  readonly #buffer: ValueBuffer | undefined;
  readonly #requests = new Queue(MAX_REQUESTS);

  constructor(
    cluster: Cluster,
    timeoutMs: number,
    route: (count: number) => Route<BigInt64Array>,
    fetchBatch: FetchBatch | undefined,
  ) {
    this.#cluster = cluster;
    this.#timeoutMs = timeoutMs;
    this.#route = route;
    this.#buffer = fetchBatch && new ValueBuffer(cluster, fetchBatch, timeoutMs);
  }

  next(): Promise<bigint> {
    const buffer = this.#buffer;
    if (!buffer) {
      return this.take(1).then(([value]) => value);
    }
    const value = buffer.take();
    return value === undefined ? this.#waitFor((deadline) => buffer.wait(deadline)) : Promise.resolve(value);
  }

  async nextString(): Promise<string> {
    return String(await this.next());
  }

  async take(count: number): Promise<bigint[]> {
    const route = this.#route(count);
    return [...(await this.#waitFor((deadline) => this.#requests.run(() => this.#cluster.call(route, deadline))))];
  }

  close(): void {
    this.#buffer?.close();
  }

  /** Keeps the process alive while a caller waits, which background work does not. */
  async #waitFor<T>(call: (deadline: number) => Promise<T>): Promise<T> {
    const keepAlive = setInterval(() => undefined, this.#timeoutMs);
    try {
      return await call(performance.now() + this.#timeoutMs);
    } finally {
      clearInterval(keepAlive);
    }
  }
}

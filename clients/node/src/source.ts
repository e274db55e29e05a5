// Where values come from.

import { type FetchBatch, ValueBuffer } from "./buffer";
import { Caller } from "./caller";
import type { Cluster } from "./cluster";
import type { Route } from "./routes";

/** IDs, or one counter. With `fetchBatch`, single values come from a buffer. */
export class Source {
  readonly #caller: Caller;
  readonly #route: (count: number) => Route<BigInt64Array>;
  readonly #buffer: ValueBuffer | undefined;

  constructor(
    cluster: Cluster,
    timeoutMs: number,
    route: (count: number) => Route<BigInt64Array>,
    fetchBatch: FetchBatch | undefined,
  ) {
    this.#caller = new Caller(cluster, timeoutMs);
    this.#route = route;
    this.#buffer = fetchBatch && new ValueBuffer(cluster, fetchBatch, timeoutMs);
  }

  next(): Promise<bigint> {
    const buffer = this.#buffer;
    if (!buffer) {
      return this.take(1).then(([value]) => value);
    }
    const value = buffer.take();
    return value === undefined ? this.#caller.waitFor((deadline) => buffer.wait(deadline)) : Promise.resolve(value);
  }

  async nextString(): Promise<string> {
    return String(await this.next());
  }

  async take(count: number): Promise<bigint[]> {
    return [...(await this.#caller.call(this.#route(count)))];
  }

  close(): void {
    this.#buffer?.close();
  }
}

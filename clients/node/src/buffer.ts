// Values held in memory: prefetched IDs, or a counter's ranges.

import type { Cluster } from "./cluster";
import { Queue } from "./queue";
import type { Values } from "./routes";

export interface Batch {
  values: Values;
  /** By performance.now(). It is read on every call, since a busy event loop would delay a timer. */
  expires: number;
}

export type FetchBatch = (deadline: number) => Promise<Batch>;

const EMPTY: Batch = { values: [], expires: 0 };

/** Holds the batch in use and the next one. Only calls start fetches, and only one runs at a time. */
export class ValueBuffer {
  readonly #cluster: Cluster;
  readonly #fetch: FetchBatch;
  readonly #timeoutMs: number;
  readonly #refills = new Queue(1);
  #current = EMPTY;
  #taken = 0;
  #ahead: Promise<Batch> | undefined;

  constructor(cluster: Cluster, fetch: FetchBatch, timeoutMs: number) {
    this.#cluster = cluster;
    this.#fetch = fetch;
    this.#timeoutMs = timeoutMs;
  }

  /** Returns a value if one is at hand. */
  take(): bigint | undefined {
    const { values, expires } = this.#current;
    return this.#taken < values.length && performance.now() < expires ? values.at(this.#taken++) : undefined;
  }

  /** Returns a value, starting the next batch if need be. */
  wait(deadline: number): Promise<bigint> {
    return this.#refills.run(async () => this.take() ?? this.#refill(deadline));
  }

  close(): void {
    this.#current = EMPTY;
    this.#ahead = undefined;
  }

  /** Starts the next batch, and returns its first value. */
  async #refill(deadline: number): Promise<bigint> {
    const ahead = await this.#collectAhead(deadline);
    const batch = performance.now() < ahead.expires ? ahead : await this.#fetch(deadline);
    this.#cluster.checkOpen();
    // A strict tag's ranges have one value, so each is fetched by the call that returns it.
    if (batch.values.length > 1 && performance.now() < batch.expires) {
      this.#current = batch;
      this.#taken = 1;
      // If this fails, the call that needs the batch tries again, and reports why.
      this.#ahead = this.#fetch(performance.now() + this.#timeoutMs).catch(() => EMPTY);
    }
    return batch.values.at(0) as bigint;
  }

  async #collectAhead(deadline: number): Promise<Batch> {
    if (this.#ahead && performance.now() >= deadline) {
      throw this.#cluster.unavailable(); // at once, or each call of a long queue would add a timer's delay
    }
    let timer: NodeJS.Timeout | undefined;
    const tooLate = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(this.#cluster.unavailable()), Math.max(deadline - performance.now(), 1));
    });
    try {
      const batch = await Promise.race([this.#ahead ?? EMPTY, tooLate]);
      this.#ahead = undefined;
      return batch;
    } finally {
      clearTimeout(timer);
    }
  }
}

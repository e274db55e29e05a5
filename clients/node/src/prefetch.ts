// Fetching batches of IDs whose size follows demand.

import type { Batch } from "./buffer";
import type { Cluster } from "./cluster";
import * as routes from "./routes";

const MIN_COUNT = 16;
const SLOW_FETCH_MS = 500; // a batch that takes much longer would make its node look frozen

/** Sizes each batch to last between an eighth and half of the maximum age, as it waits for the one before. */
export class Prefetcher {
  readonly #cluster: Cluster;
  readonly #maxAgeMs: number;
  #count = MIN_COUNT;
  #lastSent = -Infinity;
  #lastTookMs = 0;

  constructor(cluster: Cluster, maxAgeMs: number) {
    this.#cluster = cluster;
    this.#maxAgeMs = maxAgeMs;
  }

  readonly fetch = async (deadline: number): Promise<Batch> => {
    const sent = performance.now();
    const lastedMs = sent - this.#lastSent;
    this.#lastSent = sent;
    if (lastedMs > this.#maxAgeMs / 2 || this.#lastTookMs > SLOW_FETCH_MS) {
      this.#count = Math.max(Math.floor(this.#count / 2), MIN_COUNT);
    } else if (lastedMs < Math.max(this.#maxAgeMs / 8, 2 * this.#lastTookMs)) {
      this.#count = Math.min(this.#count * 2, routes.MAX_COUNT);
    }
    const values = await this.#cluster.call(routes.ids(this.#count), deadline);
    this.#lastTookMs = performance.now() - sent;
    return { values, expires: sent + this.#maxAgeMs };
  };
}

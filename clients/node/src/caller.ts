// Calls to a cluster, within the client's timeout.

import type { Cluster } from "./cluster";
import { Queue } from "./queue";
import type { Route } from "./routes";

const MAX_REQUESTS = 16; // at a time, so that a burst of calls does not open a connection each

export class Caller {
  readonly #cluster: Cluster;
  readonly #timeoutMs: number;
  readonly #requests = new Queue(MAX_REQUESTS);

  constructor(cluster: Cluster, timeoutMs: number) {
    this.#cluster = cluster;
    this.#timeoutMs = timeoutMs;
  }

  call<T>(route: Route<T>): Promise<T> {
    return this.waitFor((deadline) => this.#requests.run(() => this.#cluster.call(route, deadline)));
  }

  /** Keeps the process alive while a caller waits, which background work does not. */
  async waitFor<T>(call: (deadline: number) => Promise<T>): Promise<T> {
    const keepAlive = setInterval(() => undefined, this.#timeoutMs);
    try {
      return await call(performance.now() + this.#timeoutMs);
    } finally {
      clearInterval(keepAlive);
    }
  }
}

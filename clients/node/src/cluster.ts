// Failover: which node to ask, and when to ask again.

import { setTimeout as sleep } from "node:timers/promises";
import { AnswerError, FirnError, UnavailableError } from "./errors";
import { Health } from "./health";
import * as routes from "./routes";
import type { TimeLimit, Transport } from "./transport";

const EXTRA_ATTEMPTS = 3; // beyond one for each node
const SHORT_SILENCE_MS = 1000; // after this a node counts as frozen, if there are others to ask
const LONG_SILENCE_MS = 6000; // a node may itself wait 5 s for IDs

interface Node {
  transport: Transport;
  health: Health;
}

/** The nodes, as IDs or one counter see them. Each has its own, so a failing tag slows nothing else. */
export class Cluster {
  readonly #nodes: Node[];
  readonly #probeRoute: routes.Route<void>;

  constructor(transports: Transport[], { needsStores }: { needsStores: boolean }) {
    this.#nodes = transports.map((transport) => ({ transport, health: new Health() }));
    this.#probeRoute = routes.ready({ stores: needsStores });
  }

  /** Carries a request out on the first node that will serve it. A retry may waste values, but repeats none. */
  async call<T>(route: routes.Route<T>, deadline: number): Promise<T> {
    for (let attempt = 0; attempt < this.#nodes.length + EXTRA_ATTEMPTS; attempt++) {
      this.checkOpen();
      const node = this.#choose();
      const pauseMs = Math.max(node.health.restEnds - performance.now(), 0);
      if (performance.now() + pauseMs >= deadline) {
        break;
      }
      if (pauseMs > 0) {
        // A timer may fire a millisecond early, and a failure during the rest would not lengthen the backoff.
        await sleep(pauseMs + 2, undefined, { ref: false });
        this.checkOpen();
      }
      // Later attempts are patient, so that a call succeeds even if every node is slow.
      const hasStandby = attempt < this.#nodes.length - 1;
      const silenceMs = hasStandby ? Math.min(SHORT_SILENCE_MS, (deadline - performance.now()) / 2) : LONG_SILENCE_MS;
      try {
        const result = await ask(node, route, { deadline, silenceMs });
        node.health.served();
        return result;
      } catch (failure) {
        const final = failure instanceof AnswerError && isFinal(failure.status);
        // A firn node that rejects a request is healthy.
        if (!final || !failure.code) {
          node.health.failed(failure as FirnError);
        }
        if (final) {
          throw failure;
        }
      }
    }
    throw this.unavailable();
  }

  unavailable(): UnavailableError {
    return new UnavailableError(this.#nodes.flatMap((node) => node.health.failure ?? []));
  }

  checkOpen(): void {
    if (this.#nodes[0].transport.closed) {
      throw new FirnError("the firn client is closed");
    }
  }

  /** Returns the first node that is in use, or else the one whose rest ends first. */
  #choose(): Node {
    const index = this.#nodes.findIndex((node) => !node.health.failure);
    if (index < 0) {
      return this.#nodes.reduce((soonest, node) => (node.health.restEnds < soonest.health.restEnds ? node : soonest));
    }
    for (const passed of this.#nodes.slice(0, index)) {
      void this.#probeIfDue(passed);
    }
    return this.#nodes[index];
  }

  /** Asks a rested node whether it is ready. No call waits for this, as the node may still be frozen. */
  async #probeIfDue(node: Node): Promise<void> {
    if (node.health.probing || performance.now() < node.health.restEnds) {
      return;
    }
    node.health.probing = true;
    try {
      await ask(node, this.#probeRoute, { deadline: performance.now() + LONG_SILENCE_MS, silenceMs: SHORT_SILENCE_MS });
      node.health.passedProbe();
    } catch (failure) {
      node.health.failed(failure as FirnError);
    } finally {
      node.health.probing = false;
    }
  }
}

/** Makes one attempt. It rejects only with a FirnError. */
async function ask<T>({ transport }: Node, route: routes.Route<T>, limit: TimeLimit): Promise<T> {
  let answer;
  try {
    answer = await transport.send(route.request, limit);
    if (answer.status >= 200 && answer.status < 300) {
      return route.parse(answer.body);
    }
  } catch (error) {
    // Only the text is kept, since an HTTP error carries bytes that may echo the request.
    const { message, code } = error as NodeJS.ErrnoException;
    throw new FirnError(`${transport.origin}: ${message || code}`);
  }
  throw routes.parseError(transport.origin, answer);
}

/** Tells whether every node would give this answer, so that there is no point in asking another. */
function isFinal(status: number): boolean {
  return (status >= 400 && status < 500 && status !== 408) || status === 501;
}

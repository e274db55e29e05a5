// A circuit breaker: a node that fails is taken out of use for a time, called its rest.

import { AnswerError, type FirnError } from "./errors";

const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 2000;
const MAX_REST_MS = 30_000; // even after a longer Retry-After, since the node may recover early

export class Health {
  /** Undefined while the node is in use. */
  failure: FirnError | undefined;
  restEnds = 0;
  probing = false;
  #backoffMs = 0;

  served(): void {
    this.passedProbe();
    this.#backoffMs = 0;
  }

  /** Puts the node back in use. The backoff stays, since a ready node may still fail the next request. */
  passedProbe(): void {
    this.failure = undefined;
    this.restEnds = 0;
  }

  failed(failure: FirnError): void {
    const now = performance.now();
    // Requests that fail together count once.
    if (now >= this.restEnds) {
      this.#backoffMs = Math.min(Math.max(2 * this.#backoffMs, FIRST_BACKOFF_MS), MAX_BACKOFF_MS);
    }
    const askedMs = failure instanceof AnswerError ? failure.retryAfterMs : 0;
    // The jitter comes on top of Retry-After, or all clients would return in the same instant.
    const jitterMs = (Math.random() * this.#backoffMs) / 2;
    const restMs = Math.min(Math.max(askedMs, this.#backoffMs / 2), MAX_REST_MS) + jitterMs;
    this.failure = failure;
    this.restEnds = Math.max(this.restEnds, now + restMs);
  }
}

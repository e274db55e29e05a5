// Business numbers.

import type { Caller } from "./caller";
import * as routes from "./routes";

/** Whose numbers to give. A tag that is not keyed takes neither field. */
export interface Draw {
  /** Chooses the counter of a keyed tag, such as a tenant's. */
  key?: string | undefined;
  /** Every call with this key and ref, such as an order's ID, gets the same numbers, so retries leave no gap. */
  ref?: string | undefined;
}

/** A tag that has a format or is keyed. Get one from Client.numbers. */
export class Numbers {
  readonly #caller: Caller;
  readonly #tag: string;

  constructor(caller: Caller, tag: string) {
    this.#caller = caller;
    this.#tag = tag;
  }

  /** Returns one number. */
  async next(draw: Draw = {}): Promise<string> {
    return (await this.take(1, draw))[0];
  }

  /** Returns 1 to 1,000 numbers, in the order in which they were drawn. */
  async take(count: number, { key, ref }: Draw = {}): Promise<string[]> {
    return this.#caller.call(routes.numbers(this.#tag, count, { key, ref }));
  }
}

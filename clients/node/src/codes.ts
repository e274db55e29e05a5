// Short codes.

import type { Caller } from "./caller";
import * as routes from "./routes";

/** A code space. Get one from Client.codes. Pass a code as the person typed it. */
export class Codes {
  readonly #caller: Caller;
  readonly #space: string;

  constructor(caller: Caller, space: string) {
    this.#caller = caller;
    this.#space = space;
  }

  /** Looks a code up. One that is malformed, unknown, expired or revoked is an AnswerError. */
  async resolve(code: string): Promise<routes.Code> {
    return this.#caller.call(routes.resolve(this.#space, code));
  }

  /** Uses a code up for `by`, such as an order's ID. With any other `by` it is then an AnswerError, code_redeemed. */
  async redeem(code: string, by: string): Promise<routes.Code> {
    return this.#caller.call(routes.redeem(this.#space, code, by));
  }
}

// The errors that calls reject with. None shows the token, or more of a URL than its scheme, host and port.

/** A call failed. This is the base of the other errors. */
export class FirnError extends Error {
  override name = "FirnError";
}

/** A node answered with an error. */
export class AnswerError extends FirnError {
  override name = "AnswerError";

  constructor(
    readonly node: string,
    readonly status: number,
    /** One of firn's stable codes, such as "unknown_tag". Empty if something else answered, such as a proxy. */
    readonly code: string,
    message: string,
    /** 0 if the answer named no time. */
    readonly retryAfterMs: number,
  ) {
    super(`${node}: ${`${status} ${code}`.trimEnd()}: ${message}`);
  }
}

/** Attempts or time ran out. */
export class UnavailableError extends FirnError {
  override name = "UnavailableError";

  constructor(
    /** The last failure of each node that failed. */
    readonly failures: readonly FirnError[],
  ) {
    const reasons = failures.map((failure) => failure.message).join("; ");
    super(`no firn node is available: ${reasons || "the call timed out"}`);
  }
}

// The client: its settings, and the sources that are built from them.

import { readFileSync } from "node:fs";
import { Caller } from "./caller";
import { Cluster } from "./cluster";
import { Codes } from "./codes";
import { Numbers } from "./numbers";
import { Prefetcher } from "./prefetch";
import * as routes from "./routes";
import { Source } from "./source";
import { Transport } from "./transport";

const MAX_MS = 86_400_000;

export interface ClientOptions {
  /** The secret to send to each node. It travels in the clear unless the URL is https. */
  token?: string | undefined;
  /** A PEM file of the authorities to trust, in place of Node's. */
  caFile?: string | undefined;
  /** Turns prefetch on: next() then serves IDs from memory, up to this old. */
  prefetchMaxAgeMs?: number | undefined;
  /** The longest that a call takes, with all its retries. 10,000 by default. */
  timeoutMs?: number | undefined;
}

/** A tag's values. */
export interface Counter {
  /** Returns one value. */
  next(): Promise<bigint>;
  /** Returns one value in decimal, as JSON needs it. */
  nextString(): Promise<string>;
  /** Returns 1 to 100,000 rising values, straight from a node. */
  take(count: number): Promise<bigint[]>;
}

/** A client of one cluster. Make one and keep it. Its state is private, so no clone or message can copy held values. */
export class Client {
  readonly #transports: Transport[];
  readonly #timeoutMs: number;
  readonly #ids: Source;
  readonly #counters = new Map<string, Source>();
  readonly #callers = new Map<string, Caller>();

  /**
   * Checks the settings. No node is asked until the first call.
   * @param urls The nodes of one cluster, most preferred first, as an array or with commas between them.
   */
  constructor(urls: string | readonly string[], options: ClientOptions = {}) {
    const { token, caFile, prefetchMaxAgeMs, timeoutMs = 10_000 } = options;
    if (!urls?.length) {
      throw new RangeError("urls: want at least one node");
    }
    if (token && !/^[!-~]+$/.test(token)) {
      throw new RangeError("token: want printable ASCII with no space or newline");
    }
    for (const [name, ms] of Object.entries({ timeoutMs, prefetchMaxAgeMs })) {
      if (ms !== undefined && !(typeof ms === "number" && ms > 0 && ms <= MAX_MS)) {
        throw new RangeError(`${name}: want a number above 0, up to ${MAX_MS}`);
      }
    }
    const ca = caFile ? readFileSync(caFile, "utf8") : undefined;
    if (ca?.includes("CERTIFICATE-----") === false) {
      throw new RangeError("caFile: want a PEM file of certificates");
    }
    const list = typeof urls === "string" ? urls.split(",") : urls;
    this.#transports = list.map((url) => new Transport(url.trim(), token, ca));
    if (ca && !this.#transports.every((transport) => transport.origin.startsWith("https:"))) {
      throw new RangeError("caFile: every URL must start with https://");
    }
    this.#timeoutMs = timeoutMs;
    const cluster = new Cluster(this.#transports, { needsStores: false });
    const prefetcher = prefetchMaxAgeMs ? new Prefetcher(cluster, prefetchMaxAgeMs) : undefined;
    this.#ids = new Source(cluster, timeoutMs, routes.ids, prefetcher?.fetch);
  }

  /** Returns one ID. */
  next(): Promise<bigint> {
    return this.#ids.next();
  }

  /** Returns one ID in decimal, as JSON needs it. */
  nextString(): Promise<string> {
    return this.#ids.nextString();
  }

  /** Returns 1 to 100,000 rising IDs, straight from a node. */
  take(count: number): Promise<bigint[]> {
    return this.#ids.take(count);
  }

  /** Returns a counter that asks a node for every value. */
  counter(tag: string): Counter {
    return this.#counter(tag, false);
  }

  /** Returns a counter that holds up to two of the tag's steps in memory, or nothing if the tag is strict. */
  rangeCounter(tag: string): Counter {
    return this.#counter(tag, true);
  }

  /** Returns the business numbers of a tag. */
  numbers(tag: string): Numbers {
    return new Numbers(this.#caller("tag", tag), tag);
  }

  /** Returns a space of short codes. */
  codes(space: string): Codes {
    return new Codes(this.#caller("space", space), space);
  }

  /** Drops held values and connections, also those of the counters. Calls then reject with a FirnError. */
  close(): void {
    for (const part of [...this.#transports, this.#ids, ...this.#counters.values()]) {
      part.close();
    }
  }

  /** Returns the one caller for a name, which remembers the nodes that failed it. */
  #caller(noun: string, name: string): Caller {
    routes.checkName(noun, name);
    const key = `${noun} ${name}`;
    const caller =
      this.#callers.get(key) ?? new Caller(new Cluster(this.#transports, { needsStores: true }), this.#timeoutMs);
    this.#callers.set(key, caller);
    return caller;
  }

  /** Returns the one source for a tag, so that asking for a counter again wastes no range. */
  #counter(tag: string, hold: boolean): Source {
    const key = `${hold} ${tag}`;
    let source = this.#counters.get(key);
    if (!source) {
      routes.checkName("tag", tag);
      const cluster = new Cluster(this.#transports, { needsStores: true });
      const fetchRange = async (deadline: number) => ({
        values: await cluster.call(routes.counterRange(tag), deadline),
        expires: Infinity,
      });
      source = new Source(cluster, this.#timeoutMs, (count) => routes.seq(tag, count), hold ? fetchRange : undefined);
      this.#counters.set(key, source);
    }
    return source;
  }
}

// Reading the parts of an ID, with no call to a node.

import { PRESETS } from "./presets";

const YEAR_10000_MS = 253402300800000; // ends every layout

/** The defaults are firn's. The `layout` of a node's /status can be passed as it is. */
export interface LayoutOptions {
  /** A preset's name, such as "twitter"; or from the highest bits to the lowest, such as "time:41,worker:10,seq:12". */
  fields?: string;
  epochMs?: number;
  unitMs?: number;
}

/** What an ID holds. */
export interface Parts {
  /** The start of the ID's tick. */
  time: Date;
  /** 0 in a layout without that field. */
  datacenter: number;
  worker: number;
  sequence: number;
}

/** Which bits of an ID hold what. */
export class Layout {
  readonly #widths: [name: string, bits: number][];
  readonly #epochMs: number;
  readonly #unitMs: number;

  constructor(options: LayoutOptions = {}) {
    const spec = options.fields ?? "default";
    const [fields, usualEpochMs, usualUnitMs] = PRESETS.get(spec) ?? [spec, 1577808000000, 1];
    const { epochMs = usualEpochMs, unitMs = usualUnitMs } = options;
    if (!Number.isInteger(epochMs) || !Number.isInteger(unitMs) || epochMs < 0 || unitMs < 1 || unitMs > 1000) {
      throw new RangeError("want a whole epochMs of 0 or more, and a whole unitMs from 1 to 1000");
    }
    this.#widths = parseFields(fields).reverse();
    this.#epochMs = epochMs;
    this.#unitMs = unitMs;
  }

  /** Splits an ID into its parts. Throws a RangeError for one that this layout cannot have made. */
  decode(id: bigint | string): Parts {
    if (typeof id !== "bigint" && typeof id !== "string") {
      throw new TypeError("an ID must be a bigint or a string; a number may have been rounded");
    }
    if (!/^\d{1,19}$/.test(String(id)) || BigInt(id) >= 2n ** 63n) {
      throw new RangeError(`"${id}" is not an ID`);
    }
    let rest = BigInt(id);
    const values: Record<string, number> = { datacenter: 0, worker: 0 };
    for (const [name, bits] of this.#widths) {
      values[name] = Number(BigInt.asUintN(bits, rest));
      rest >>= BigInt(bits);
    }
    const timeMs = this.#epochMs + values.time * this.#unitMs;
    if (rest > 0n || timeMs >= YEAR_10000_MS) {
      throw new RangeError(`${id} is too great for this layout`);
    }
    return { time: new Date(timeMs), datacenter: values.datacenter, worker: values.worker, sequence: values.seq };
  }
}

/** Returns each field's width, from the highest field to the lowest. */
function parseFields(fields: string): [name: string, bits: number][] {
  if (/^time:\d+(,(datacenter|worker|seq):\d+)+$/.test(fields)) {
    const pairs = fields.split(",").map((field) => field.split(":"));
    const widths = new Map(pairs.map(([name, bits]) => [name, Number(bits)]));
    const total = [...widths.values()].reduce((sum, bits) => sum + bits);
    if (widths.size === pairs.length && widths.has("seq") && total <= 64) {
      return [...widths];
    }
  }
  throw new RangeError(`fields "${fields}": want a preset, or up to 64 bits such as time:41,worker:10,seq:12`);
}

// The HTTP routes: what to ask, and how to read the answer. A new call starts with a function here.

import { AnswerError } from "./errors";
import type { Answer, Request } from "./transport";

export const MAX_COUNT = 100_000;
const MAX_VALUE = 2n ** 63n - 1n;
const MAX_LINE_BYTES = 20;
const MAX_NUMBERS = 1000;
const MAX_NUMBER_BYTES = 512; // more than the longest format with the longest key

/** A request that is safe to repeat. `parse` reads a successful answer, or throws. */
export interface Route<T> {
  request: Request;
  parse(body: string): T;
}

/** Values that can be read by index, as those of an array can. */
export interface Values {
  length: number;
  at(index: number): bigint | undefined;
}

/** What a short code stands for. */
export interface Code {
  /** The code as it was issued. */
  text: string;
  /** Undefined for a chosen name. */
  number: bigint | undefined;
  /** Undefined unless the space is stored. */
  value: string | undefined;
  /** Undefined until the code is redeemed. `by` says for what. */
  redeemedAt: Date | undefined;
  by: string | undefined;
}

export function ids(count: number): Route<BigInt64Array> {
  return values("/ids", count);
}

export function seq(tag: string, count: number): Route<BigInt64Array> {
  return values(`/seq/${tag}`, count);
}

export function numbers(tag: string, count: number, texts: Record<string, string | undefined>): Route<string[]> {
  checkCount(count, MAX_NUMBERS);
  let target = `/seq/${tag}?count=${count}`;
  for (const [name, text] of Object.entries(texts)) {
    target += text === undefined ? "" : `&${name}=${escape(name, text)}`;
  }
  return { request: { target, answerBytes: count * MAX_NUMBER_BYTES }, parse: (body) => parseLines(body, count) };
}

export function counterRange(tag: string): Route<Values> {
  return { request: { target: `/range/${tag}` }, parse: parseRange };
}

export function resolve(space: string, code: string): Route<Code> {
  return { request: { target: codePath(space, code) }, parse: parseCode };
}

export function redeem(space: string, code: string, by: string): Route<Code> {
  const target = `${codePath(space, code)}/redeem?by=${escape("by", by)}`;
  return { request: { method: "POST", target }, parse: parseCode };
}

export function ready({ stores }: { stores: boolean }): Route<void> {
  return { request: { target: stores ? "/readyz?stores" : "/readyz" }, parse: parseReady };
}

/** Refuses what cannot be a tag or a code space. What passes needs no escaping in a path. */
export function checkName(noun: string, name: string): void {
  if (typeof name !== "string" || !/^\w[\w.:-]{0,127}$/.test(name)) {
    throw new RangeError(`${noun} "${name}": want 1 to 128 letters, digits and _ . : -, not starting with . : or -`);
  }
}

/** Reads an error answer. The body of one that is not firn's is left out, as it may echo the request. */
export function parseError(node: string, { status, retryAfter, body }: Answer): AnswerError {
  const retryAfterMs = /^\d{1,9}$/.test(retryAfter) ? Number(retryAfter) * 1000 : 0;
  const { code, message } = fieldsOf(parseObject(body).error);
  if (typeof code === "string" && typeof message === "string") {
    return new AnswerError(node, status, code, message, retryAfterMs);
  }
  return new AnswerError(node, status, "", "the answer is not firn's", retryAfterMs);
}

/** Takes only a string: null would become "null", and a number may have been rounded. */
function escape(name: string, text: string): string {
  if (typeof text !== "string") {
    throw new TypeError(`${name}: want a string`);
  }
  return encodeURIComponent(text);
}

/** No code has a dot or a slash. They are escaped twice, since a proxy would take them for steps in the path. */
function codePath(space: string, code: string): string {
  return `/codes/${space}/${escape("code", code).replaceAll(".", "%2E").replace(/%(2E|2F|5C)/g, "%25$1")}`;
}

function checkCount(count: number, greatest: number): void {
  if (!isCount(count) || count > greatest) {
    throw new RangeError(`count ${count}: want a whole number from 1 to ${greatest}`);
  }
}

function values(path: string, count: number): Route<BigInt64Array> {
  checkCount(count, MAX_COUNT);
  const request = { target: `${path}?count=${count}`, answerBytes: count * MAX_LINE_BYTES };
  return { request, parse: (body) => parseValues(body, count) };
}

/** Walks the body without splitting it, which would give the garbage collector 100,000 strings to keep. */
function parseValues(body: string, count: number): BigInt64Array {
  if (/[^\d\n]/.test(body)) {
    throw new Error("the answer is not lines of digits");
  }
  const parsed = new BigInt64Array(count);
  let start = 0;
  let last = -1n;
  for (let index = 0; index < count; index++) {
    const end = body.indexOf("\n", start);
    if (end <= start || end - start >= MAX_LINE_BYTES) {
      throw new Error(`the answer is not ${count} lines of digits`);
    }
    const value = BigInt(body.slice(start, end));
    if (value <= last || value > MAX_VALUE) {
      throw new Error("the answer is not rising 63-bit values");
    }
    parsed[index] = last = value;
    start = end + 1;
  }
  if (start < body.length) {
    throw new Error(`the answer has more than ${count} lines`);
  }
  return parsed;
}

function parseLines(body: string, count: number): string[] {
  const lines = body.split("\n");
  if (lines.pop() !== "" || lines.length !== count || lines.includes("")) {
    throw new Error(`the answer is not ${count} whole lines`);
  }
  return lines;
}

function parseRange(body: string): Values {
  const { first, count, delta } = parseObject(body);
  if (typeof first === "string" && /^\d{1,19}$/.test(first) && isCount(count) && isCount(delta)) {
    const [start, step] = [BigInt(first), BigInt(delta)];
    const at = (index: number) => start + BigInt(index) * step;
    if (at(count - 1) <= MAX_VALUE) {
      return { length: count, at };
    }
  }
  throw new Error("the answer is not a range");
}

function parseCode(body: string): Code {
  const fields = parseObject(body);
  const [text, number, value, at, by] = ["code", "number", "value", "redeemedAt", "by"].map((name) => {
    const field = fields[name];
    return typeof field === "string" ? field : undefined;
  });
  if (!text) {
    throw new Error("the answer is not a code");
  }
  return { text, number: number ? BigInt(number) : undefined, value, redeemedAt: at ? new Date(at) : undefined, by };
}

function parseReady(body: string): void {
  if (body !== "ready\n") {
    throw new Error('the answer is not "ready"');
  }
}

function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && Number(value) > 0;
}

/** Returns the fields of a JSON object, and none for anything else. */
function parseObject(body: string): Record<string, unknown> {
  try {
    return fieldsOf(JSON.parse(body));
  } catch {
    return {};
  }
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === "object" ? { ...value } : {};
}

// One HTTP exchange with one node, over connections that are kept for reuse.

import * as http from "node:http";
import * as https from "node:https";

const MAX_IDLE_CONNECTIONS = 32;
const SMALL_ANSWER_BYTES = 64 * 1024; // always allowed, so that an error fits

export interface Request {
  target: string;
  /** GET by default. */
  method?: "POST";
  /** The greatest size of the answer, if it may be large. */
  answerBytes?: number;
}

export interface Answer {
  status: number;
  retryAfter: string;
  body: string;
}

/** An exchange ends at the deadline, or when the node has been silent for `silenceMs`. */
export interface TimeLimit {
  deadline: number;
  silenceMs: number;
}

/**
 * The way to one node. It follows no redirect and uses no proxy, so the token goes nowhere else.
 * Its sockets and timers do not keep the process alive; a call that waits does that for itself.
 */
export class Transport {
  readonly origin: string;
  closed = false;
  readonly #prefix: string;
  readonly #headers: http.OutgoingHttpHeaders;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(url: string, token: string | undefined, ca: string | undefined) {
    const { origin, protocol, pathname } = parseUrl(url);
    this.origin = origin;
    this.#prefix = pathname.replace(/\/+$/, "");
    this.#headers = token ? { Authorization: `Bearer ${token}` } : {};
    this.#protocol = protocol === "https:" ? https : http;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, maxFreeSockets: MAX_IDLE_CONNECTIONS, ca });
  }

  async send(request: Request, limit: TimeLimit): Promise<Answer> {
    const { target, method } = request;
    const options = { method, path: this.#prefix + target, headers: this.#headers, agent: this.#agent };
    // This ends, since each further turn has used up one idle connection.
    for (;;) {
      const outgoing = this.#protocol.request(this.origin, options).end();
      try {
        return await receive(outgoing, Math.max(request.answerBytes ?? 0, SMALL_ANSWER_BYTES), limit);
      } catch (error) {
        const { code } = error as NodeJS.ErrnoException;
        const closedWhileIdle = outgoing.reusedSocket && (code === "ECONNRESET" || code === "EPIPE");
        if (!closedWhileIdle || this.closed) {
          throw error;
        }
      }
    }
  }

  close(): void {
    this.closed = true;
    this.#agent.destroy();
  }
}

function receive(outgoing: http.ClientRequest, maxBytes: number, limit: TimeLimit): Promise<Answer> {
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined;
    const fail = (error: Error) => {
      clearTimeout(timer);
      reject(error);
      outgoing.destroy();
    };
    const restartTimer = () => {
      clearTimeout(timer);
      const waitMs = Math.max(Math.min(limit.deadline - performance.now(), limit.silenceMs), 1);
      timer = setTimeout(() => fail(new Error("timed out")), waitMs).unref();
    };

    restartTimer();
    outgoing.on("socket", (socket) => socket.unref());
    outgoing.on("error", fail);
    outgoing.on("response", (response) => {
      const chunks: Buffer[] = [];
      let bytes = 0;
      response.on("error", () => fail(new Error("the answer was cut short")));
      response.on("data", (chunk: Buffer) => {
        restartTimer();
        chunks.push(chunk);
        bytes += chunk.length;
        if (bytes > maxBytes) {
          fail(new Error("the answer is too large"));
        }
      });
      response.on("end", () => {
        clearTimeout(timer);
        const retryAfter = response.headers["retry-after"] ?? "";
        resolve({ status: response.statusCode ?? 0, retryAfter, body: Buffer.concat(chunks).toString() });
      });
    });
  });
}

function parseUrl(url: string): URL {
  const whole = url.includes("://") ? url : `http://${url}`;
  if (/^https?:\/\/[^\s@?#,]+$/i.test(whole) && URL.canParse(whole)) {
    return new URL(whole);
  }
  // The URL is not shown, as it may hold a password.
  throw new RangeError("a URL must be host:port or http(s)://host:port/prefix, with no user, password or query");
}

/** Runs a limited number of jobs at a time, in the order of their arrival. */
export class Queue {
  #freeSlots: number;
  readonly #waiting: (() => void)[] = [];

  constructor(slots: number) {
    this.#freeSlots = slots;
  }

  /** The wait needs no timer: the jobs in front have earlier deadlines, and a job past its own fails at once. */
  async run<T>(job: () => Promise<T>): Promise<T> {
    if (this.#freeSlots > 0) {
      this.#freeSlots--;
    } else {
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
    try {
      return await job();
    } finally {
      const wakeNext = this.#waiting.shift();
      if (wakeNext) {
        wakeNext();
      } else {
        this.#freeSlots++;
      }
    }
  }
}

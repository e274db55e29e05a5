"""Measures calls a second in one process, against a running node that has the tag "bench".

Usage: PYTHONPATH=src python3 benchmark.py URL
"""

import asyncio
import os
import statistics
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import firn

ROUNDS = 3


def repeat(call, calls):
    for _ in range(calls):
        call()


async def repeat_async(call, calls):
    for _ in range(calls):
        await call()


def repeat_on_threads(call, calls, threads=4):
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(repeat, [call] * threads, [calls // threads] * threads))


def measure(name, calls, run):
    """Print the median rate by the clock, and by this process's CPU time, which a busy machine changes less."""
    by_clock, by_cpu = [], []
    for _ in range(ROUNDS):
        clock, cpu = time.perf_counter(), time.process_time()
        run(calls)
        by_clock.append(calls / (time.perf_counter() - clock))
        by_cpu.append(calls / (time.process_time() - cpu))
    print(f"{name:32}{statistics.median(by_clock):12,.0f} /s{statistics.median(by_cpu):12,.0f} /CPU s")


def main(url):
    plain = firn.Client(url)
    ahead = firn.Client(url, prefetch_max_age=1)
    ahead_async = firn.AsyncClient(url, prefetch_max_age=1)
    measure("uuid.uuid4(), the baseline", 300_000, lambda n: repeat(uuid.uuid4, n))
    measure("next()", 3_000, lambda n: repeat(plain.next, n))
    measure("next(), prefetch", 3_000_000, lambda n: repeat(ahead.next, n))
    measure("next(), prefetch, 4 threads", 3_000_000, lambda n: repeat_on_threads(ahead.next, n))
    measure("await next(), prefetch", 3_000_000, lambda n: asyncio.run(repeat_async(ahead_async.next, n)))
    measure("next() of a range counter", 3_000_000, lambda n: repeat(plain.range_counter("bench").next, n))
    print(f"Python {sys.version.split()[0]}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)

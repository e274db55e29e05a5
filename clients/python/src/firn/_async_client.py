"""The asyncio client. A value that is at hand is returned at once; any waiting is done on a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from . import _routes as routes
from ._base_client import BaseClient
from ._caller import Caller
from ._code import Code
from ._fork import NeverCopied, PerProcess
from ._source import Source

T = TypeVar("T")

# Not the loop's own pool, which an outage would fill. There are two, so that a stalled store holds up no ID.
_make_pool = partial(ThreadPoolExecutor, max_workers=16, thread_name_prefix="firn")
_id_threads = PerProcess(_make_pool)
_store_threads = PerProcess(_make_pool)


async def _run(threads: PerProcess[ThreadPoolExecutor], caller: Caller, call: Callable[[float], T]) -> T:
    # The deadline is set here, so that the wait for a thread counts towards it.
    return await asyncio.wrap_future(threads.get().submit(call, caller.deadline()))


async def _call(caller: Caller, route: routes.Route[T]) -> T:
    return await _run(_store_threads, caller, partial(caller.call, route))


class AsyncCounter(NeverCopied):
    """A tag's values. Get one from AsyncClient.counter or AsyncClient.range_counter."""

    def __init__(self, source: PerProcess[Source]) -> None:
        self._source = source

    async def next(self) -> int:
        """Return one value."""
        source = self._source.get()
        value = source.at_hand()
        return await _run(_store_threads, source, source.next) if value is None else value

    async def take(self, count: int) -> list[int]:
        """Return 1 to 100,000 rising values, straight from a node."""
        source = self._source.get()
        return await _run(_store_threads, source, partial(source.take, count))


class AsyncNumbers(NeverCopied):
    """A tag that has a format or is keyed. Get one from AsyncClient.numbers."""

    def __init__(self, caller: PerProcess[Caller], tag: str) -> None:
        self._caller = caller
        self._tag = tag

    async def next(self, *, key: str | None = None, ref: str | None = None) -> str:
        """Return one number. Every call with the same key and ref gets the same, so retries leave no gap."""
        return (await self.take(1, key=key, ref=ref))[0]

    async def take(self, count: int, *, key: str | None = None, ref: str | None = None) -> list[str]:
        """Return 1 to 1,000 numbers, in the order in which they were drawn."""
        return await _call(self._caller.get(), routes.numbers(self._tag, count, key, ref))


class AsyncCodes(NeverCopied):
    """A code space. Get one from AsyncClient.codes. Pass a code as the person typed it."""

    def __init__(self, caller: PerProcess[Caller], space: str) -> None:
        self._caller = caller
        self._space = space

    async def resolve(self, code: str) -> Code:
        """Look a code up. One that is malformed, unknown, expired or revoked raises AnswerError."""
        return await _call(self._caller.get(), routes.resolve(self._space, code))

    async def redeem(self, code: str, *, by: str) -> Code:
        """Use a code up for `by`, such as an order's ID. Any other `by` then raises AnswerError, code_redeemed."""
        return await _call(self._caller.get(), routes.redeem(self._space, code, by))


class AsyncClient(BaseClient):
    """Client for asyncio. It belongs to no event loop, so it can be made at import and used from any."""

    async def next(self) -> int:
        """Return one ID."""
        source = self._ids.get()
        value = source.at_hand()
        return await _run(_id_threads, source, source.next) if value is None else value

    async def take(self, count: int) -> list[int]:
        """Return 1 to 100,000 rising IDs, straight from a node."""
        source = self._ids.get()
        return await _run(_id_threads, source, partial(source.take, count))

    def counter(self, tag: str) -> AsyncCounter:
        """Return a counter that asks a node for every value."""
        return AsyncCounter(self._counter(tag, hold=False))

    def range_counter(self, tag: str) -> AsyncCounter:
        """Return a counter that holds up to two of the tag's steps in memory, or nothing if the tag is strict."""
        return AsyncCounter(self._counter(tag, hold=True))

    def numbers(self, tag: str) -> AsyncNumbers:
        """Return the business numbers of a tag."""
        return AsyncNumbers(self._caller("tag", tag), tag)

    def codes(self, space: str) -> AsyncCodes:
        """Return a space of short codes."""
        return AsyncCodes(self._caller("space", space), space)

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

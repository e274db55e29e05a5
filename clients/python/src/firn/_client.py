"""The blocking client."""

from . import _routes as routes
from ._base_client import BaseClient
from ._caller import Caller
from ._code import Code
from ._fork import NeverCopied, PerProcess
from ._source import Source


class Counter(NeverCopied):
    """A tag's values. Get one from Client.counter or Client.range_counter."""

    def __init__(self, source: PerProcess[Source]) -> None:
        self._source = source

    def next(self) -> int:
        """Return one value."""
        source = self._source.get()
        value = source.at_hand()
        return source.next(source.deadline()) if value is None else value

    def take(self, count: int) -> list[int]:
        """Return 1 to 100,000 rising values, straight from a node."""
        source = self._source.get()
        return source.take(count, source.deadline())


class Numbers(NeverCopied):
    """A tag that has a format or is keyed. Get one from Client.numbers."""

    def __init__(self, caller: PerProcess[Caller], tag: str) -> None:
        self._caller = caller
        self._tag = tag

    def next(self, *, key: str | None = None, ref: str | None = None) -> str:
        """Return one number. Every call with the same key and ref gets the same, so retries leave no gap."""
        return self.take(1, key=key, ref=ref)[0]

    def take(self, count: int, *, key: str | None = None, ref: str | None = None) -> list[str]:
        """Return 1 to 1,000 numbers, in the order in which they were drawn."""
        return self._caller.get().call(routes.numbers(self._tag, count, key, ref))


class Codes(NeverCopied):
    """A code space. Get one from Client.codes. Pass a code as the person typed it."""

    def __init__(self, caller: PerProcess[Caller], space: str) -> None:
        self._caller = caller
        self._space = space

    def resolve(self, code: str) -> Code:
        """Look a code up. One that is malformed, unknown, expired or revoked raises AnswerError."""
        return self._caller.get().call(routes.resolve(self._space, code))

    def redeem(self, code: str, *, by: str) -> Code:
        """Use a code up for `by`, such as an order's ID. Any other `by` then raises AnswerError, code_redeemed."""
        return self._caller.get().call(routes.redeem(self._space, code, by))


class Client(BaseClient):
    """A client of one cluster. Make one and keep it: threads may share it, and it is safe across fork."""

    def next(self) -> int:
        """Return one ID."""
        source = self._ids.get()
        value = source.at_hand()
        return source.next(source.deadline()) if value is None else value

    def take(self, count: int) -> list[int]:
        """Return 1 to 100,000 rising IDs, straight from a node."""
        source = self._ids.get()
        return source.take(count, source.deadline())

    def counter(self, tag: str) -> Counter:
        """Return a counter that asks a node for every value."""
        return Counter(self._counter(tag, hold=False))

    def range_counter(self, tag: str) -> Counter:
        """Return a counter that holds up to two of the tag's steps in memory, or nothing if the tag is strict."""
        return Counter(self._counter(tag, hold=True))

    def numbers(self, tag: str) -> Numbers:
        """Return the business numbers of a tag."""
        return Numbers(self._caller("tag", tag), tag)

    def codes(self, space: str) -> Codes:
        """Return a space of short codes."""
        return Codes(self._caller("space", space), space)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

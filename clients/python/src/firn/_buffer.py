"""Values held in memory: prefetched IDs, or a counter's ranges."""

import itertools
import math
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic

from ._cluster import Cluster, in_background
from ._errors import FirnError


class Batch:
    """Hands each of its values out at most once, and none after it expires."""

    def __init__(self, values: Sequence[int], expires: float = math.inf) -> None:
        self.values = values
        self.size = len(values)
        self.expires = expires
        # Advancing a count is atomic, so threads need no lock. Index 0 is for the call that starts the batch.
        self.indexes = itertools.count(1)


_EMPTY = Batch(())


class Buffer:
    """Holds the batch in use and the next one. Only calls start fetches, and only one runs at a time."""

    def __init__(self, cluster: Cluster, fetch: Callable[[float], Batch], timeout: float) -> None:
        self._cluster = cluster
        self._fetch = fetch
        self._timeout = timeout
        self._current = _EMPTY
        self._closed = False
        self._refilling = threading.Lock()
        self._fetcher: threading.Thread | None = None
        self._ahead = _EMPTY  # written by the fetcher, and read once it has ended

    def take(self) -> int | None:
        """Return a value if one is at hand. This never waits."""
        batch = self._current
        index = next(batch.indexes)
        if index < batch.size and monotonic() < batch.expires:
            return batch.values[index]
        return None

    def wait(self, deadline: float) -> int:
        """Return a value, starting the next batch if need be."""
        if not self._refilling.acquire(timeout=max(deadline - monotonic(), 0)):
            raise self._cluster.unavailable()
        try:
            if (value := self.take()) is not None:
                return value
            batch = self._collect_ahead(deadline) or self._fetch(deadline)
            # A strict tag's ranges have one value, so each is fetched by the call that returns it.
            if batch.size > 1 and monotonic() < batch.expires:
                self._current = batch
                self._fetcher = in_background(self._fetch_ahead)
            if self._closed:  # during the fetch
                self.close()
            return batch.values[0]
        finally:
            self._refilling.release()

    def close(self) -> None:
        self._closed = True
        self._current = _EMPTY

    def _fetch_ahead(self) -> None:
        with suppress(FirnError):  # the call that needs the batch tries again, and reports why
            self._ahead = self._fetch(monotonic() + self._timeout)

    def _collect_ahead(self, deadline: float) -> Batch | None:
        if self._fetcher:
            self._fetcher.join(deadline - monotonic())
            if self._fetcher.is_alive():
                raise self._cluster.unavailable()
        batch, self._ahead, self._fetcher = self._ahead, _EMPTY, None
        return batch if batch.size and monotonic() < batch.expires and not self._closed else None

"""Where values come from. Calls here block; Client makes them itself, and AsyncClient on a thread."""

from collections.abc import Callable
from time import monotonic

from ._buffer import Batch, Buffer
from ._cluster import Cluster
from ._routes import Route


class Source:
    """IDs, or one counter. With `fetch_batch`, single values come from a buffer."""

    def __init__(
        self,
        cluster: Cluster,
        timeout: float,
        route: Callable[[int], Route[list[int]]],
        fetch_batch: Callable[[float], Batch] | None,
    ) -> None:
        self._cluster = cluster
        self._timeout = timeout
        self._route = route
        self._buffer = Buffer(cluster, fetch_batch, timeout) if fetch_batch else None
        self.at_hand: Callable[[], int | None] = self._buffer.take if self._buffer else lambda: None

    def deadline(self) -> float:
        """Return when a call that starts now must end."""
        return monotonic() + self._timeout

    def next(self, deadline: float) -> int:
        return self._buffer.wait(deadline) if self._buffer else self.take(1, deadline)[0]

    def take(self, count: int, deadline: float) -> list[int]:
        return self._cluster.call(self._route(count), deadline)

    def close(self) -> None:
        if self._buffer:
            self._buffer.close()

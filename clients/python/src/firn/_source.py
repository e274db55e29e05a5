"""Where values come from."""

from collections.abc import Callable

from ._buffer import Batch, Buffer
from ._caller import Caller
from ._cluster import Cluster
from ._routes import Route


class Source(Caller):
    """IDs, or one counter. With `fetch_batch`, single values come from a buffer."""

    def __init__(
        self,
        cluster: Cluster,
        timeout: float,
        route: Callable[[int], Route[list[int]]],
        fetch_batch: Callable[[float], Batch] | None,
    ) -> None:
        super().__init__(cluster, timeout)
        self._route = route
        self._buffer = Buffer(cluster, fetch_batch, timeout) if fetch_batch else None
        self.at_hand: Callable[[], int | None] = self._buffer.take if self._buffer else lambda: None

    def next(self, deadline: float) -> int:
        return self._buffer.wait(deadline) if self._buffer else self.take(1, deadline)[0]

    def take(self, count: int, deadline: float) -> list[int]:
        return self.call(self._route(count), deadline)

    def close(self) -> None:
        if self._buffer:
            self._buffer.close()

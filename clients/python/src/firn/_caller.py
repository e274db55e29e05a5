"""Calls to a cluster, within the client's timeout."""

from time import monotonic
from typing import TypeVar

from ._cluster import Cluster
from ._routes import Route

T = TypeVar("T")


class Caller:
    """Calls here block; Client makes them itself, and AsyncClient on a thread."""

    def __init__(self, cluster: Cluster, timeout: float) -> None:
        self._cluster = cluster
        self._timeout = timeout

    def deadline(self) -> float:
        """Return when a call that starts now must end."""
        return monotonic() + self._timeout

    def call(self, route: Route[T], deadline: float | None = None) -> T:
        return self._cluster.call(route, self.deadline() if deadline is None else deadline)

"""Fetching batches of IDs whose size follows demand."""

import math
from time import monotonic

from . import _routes as routes
from ._buffer import Batch
from ._cluster import Cluster

_MIN_COUNT = 16
_SLOW_FETCH = 0.5  # seconds; a batch that takes much longer would make its node look frozen


class Prefetcher:
    """Sizes each batch to last between an eighth and half of the maximum age, as it waits for the one before."""

    def __init__(self, cluster: Cluster, max_age: float) -> None:
        self._cluster = cluster
        self._max_age = max_age
        self._count = _MIN_COUNT
        self._last_sent = -math.inf
        self._last_took = 0.0

    def fetch(self, deadline: float) -> Batch:
        sent = monotonic()
        lasted, self._last_sent = sent - self._last_sent, sent
        if lasted > self._max_age / 2 or self._last_took > _SLOW_FETCH:
            self._count = max(self._count // 2, _MIN_COUNT)
        elif lasted < max(self._max_age / 8, 2 * self._last_took):
            self._count = min(self._count * 2, routes.MAX_COUNT)
        ids = self._cluster.call(routes.ids(self._count), deadline)
        self._last_took = monotonic() - sent
        return Batch(ids, expires=sent + self._max_age)

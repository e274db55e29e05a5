"""What Client and AsyncClient share: the settings, and the sources that are built from them."""

import os
import re
from collections.abc import Sequence
from functools import partial

from . import _routes as routes
from ._buffer import Batch
from ._caller import Caller
from ._cluster import Cluster
from ._fork import NeverCopied, PerProcess
from ._prefetch import Prefetcher
from ._source import Source
from ._transport import Transport

_MAX_SECONDS = 86_400


class BaseClient(NeverCopied):
    def __init__(
        self,
        urls: str | Sequence[str],
        *,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        prefetch_max_age: float | None = None,
        timeout: float = 10.0,
    ) -> None:
        """Check the settings. No node is asked until the first call.

        urls: The nodes of one cluster, most preferred first, as a list or with commas between them.
        token: The secret to send to each node. It travels in the clear unless the URL is https.
        ca_file: A PEM file of the authorities to trust, in place of the system's.
        prefetch_max_age: Turns prefetch on: next() then serves IDs from memory, up to this many seconds old.
        timeout: The most seconds that a call takes, with all its retries.
        """
        if not urls:
            raise ValueError("urls: want at least one node")
        if token and not re.fullmatch("[!-~]+", token):
            raise ValueError("token: want printable ASCII with no space or newline")
        for name, seconds in (("timeout", timeout), ("prefetch_max_age", prefetch_max_age)):
            if seconds is not None and not 0 < seconds <= _MAX_SECONDS:
                raise ValueError(f"{name}: want seconds above 0, up to {_MAX_SECONDS}")
        ca_path = os.fspath(ca_file) if ca_file else None
        urls = urls.split(",") if isinstance(urls, str) else urls
        self._transports = [Transport(url.strip(), token, ca_path) for url in urls]
        if ca_path and not all(transport.origin.startswith("https:") for transport in self._transports):
            raise ValueError("ca_file: every URL must start with https://")
        self._timeout = timeout
        self._ids = PerProcess(partial(self._make_ids, prefetch_max_age))
        self._counters: dict[tuple[str, bool], PerProcess[Source]] = {}
        self._callers: dict[tuple[str, str], PerProcess[Caller]] = {}

    def close(self) -> None:
        """Drop held values and connections, also those of the counters. Later calls raise FirnError."""
        for transport in self._transports:
            transport.close()
        for source in (self._ids, *self._counters.copy().values()):
            source.get().close()

    def _counter(self, tag: str, *, hold: bool) -> PerProcess[Source]:
        """Return the one source for a tag, so that asking for a counter again wastes no range."""
        if (tag, hold) not in self._counters:
            routes.check_name("tag", tag)
            self._counters.setdefault((tag, hold), PerProcess(partial(self._make_counter, tag, hold)))
        return self._counters[tag, hold]

    def _caller(self, noun: str, name: str) -> PerProcess[Caller]:
        """Return the one caller for a name, which remembers the nodes that failed it."""
        if (noun, name) not in self._callers:
            routes.check_name(noun, name)
            self._callers.setdefault((noun, name), PerProcess(self._make_caller))
        return self._callers[noun, name]

    def _make_caller(self) -> Caller:
        return Caller(Cluster(self._transports, needs_stores=True), self._timeout)

    def _make_ids(self, max_age: float | None) -> Source:
        cluster = Cluster(self._transports, needs_stores=False)
        return Source(cluster, self._timeout, routes.ids, Prefetcher(cluster, max_age).fetch if max_age else None)

    def _make_counter(self, tag: str, hold: bool) -> Source:
        cluster = Cluster(self._transports, needs_stores=True)

        def fetch_range(deadline: float) -> Batch:
            return Batch(cluster.call(routes.counter_range(tag), deadline))

        return Source(cluster, self._timeout, partial(routes.seq, tag), fetch_range if hold else None)

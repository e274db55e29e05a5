"""A circuit breaker: a node that fails is taken out of use for a time, called its rest."""

import random
import threading
from time import monotonic

from ._errors import AnswerError, FirnError

_FIRST_BACKOFF = 0.1
_MAX_BACKOFF = 2.0
_MAX_REST = 30.0  # even after a longer Retry-After, since the node may recover early

# Not the shared generator: the application may have seeded it, and forked processes should differ.
_random = random.SystemRandom()


class Health:
    def __init__(self) -> None:
        self.failure: FirnError | None = None  # None while the node is in use
        self.rest_ends = 0.0
        self.probing = threading.Lock()  # held while a probe is under way
        self._backoff = 0.0
        self._lock = threading.Lock()

    def served(self) -> None:
        with self._lock:
            self.failure, self.rest_ends, self._backoff = None, 0.0, 0.0

    def passed_probe(self) -> None:
        """Put the node back in use. The backoff stays, since a ready node may still fail the next request."""
        with self._lock:
            self.failure, self.rest_ends = None, 0.0

    def failed(self, failure: FirnError) -> None:
        with self._lock:
            now = monotonic()
            if now >= self.rest_ends:  # requests that fail together count once
                self._backoff = min(max(2 * self._backoff, _FIRST_BACKOFF), _MAX_BACKOFF)
            asked = failure.retry_after if isinstance(failure, AnswerError) else 0
            # The jitter comes on top of Retry-After, or all clients would return in the same instant.
            rest = min(max(asked, self._backoff / 2), _MAX_REST) + _random.uniform(0, self._backoff / 2)
            self.failure, self.rest_ends = failure, max(self.rest_ends, now + rest)

"""Failover: which node to ask, and when to ask again."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from http.client import HTTPException
from time import monotonic, sleep
from typing import TypeVar

from . import _routes as routes
from ._errors import AnswerError, FirnError, UnavailableError
from ._health import Health
from ._transport import TimeLimit, Transport

T = TypeVar("T")

_EXTRA_ATTEMPTS = 3  # beyond one for each node
_SHORT_SILENCE = 1.0  # after this a node counts as frozen, if there are others to ask
_LONG_SILENCE = 6.0  # a node may itself wait 5 s for IDs


@dataclass(frozen=True)
class _Node:
    transport: Transport
    health: Health = field(default_factory=Health)


class Cluster:
    """The nodes, as IDs or one counter see them. Each has its own, so a failing tag slows nothing else."""

    def __init__(self, transports: Sequence[Transport], *, needs_stores: bool) -> None:
        self._nodes = [_Node(transport) for transport in transports]
        self._probe_route = routes.ready(stores=needs_stores)

    def call(self, route: routes.Route[T], deadline: float) -> T:
        """Carry a request out on the first node that will serve it. A retry may waste values, but repeats none."""
        for attempt in range(len(self._nodes) + _EXTRA_ATTEMPTS):
            self._check_open()
            node = self._choose()
            pause = max(node.health.rest_ends - monotonic(), 0)
            if monotonic() + pause >= deadline:
                break
            if pause:
                sleep(pause)
                self._check_open()
            # Later attempts are patient, so that a call succeeds even if every node is slow.
            has_standby = attempt < len(self._nodes) - 1
            silence = min(_SHORT_SILENCE, (deadline - monotonic()) / 2) if has_standby else _LONG_SILENCE
            try:
                result = _ask(node, route, TimeLimit(deadline, silence))
            except FirnError as failure:
                if isinstance(failure, AnswerError) and _is_final(failure.status):
                    if not failure.code:  # a firn node that rejects a request is healthy
                        node.health.failed(failure)
                    raise
                node.health.failed(failure)
            else:
                node.health.served()
                return result
        raise self.unavailable()

    def unavailable(self) -> UnavailableError:
        return UnavailableError([failure for node in self._nodes if (failure := node.health.failure)])

    def _check_open(self) -> None:
        if self._nodes[0].transport.closed:
            raise FirnError("the firn client is closed")

    def _choose(self) -> _Node:
        """Return the first node that is in use, or else the one whose rest ends first."""
        for index, node in enumerate(self._nodes):
            if not node.health.failure:
                for passed in self._nodes[:index]:
                    self._probe_if_due(passed)
                return node
        return min(self._nodes, key=lambda node: node.health.rest_ends)

    def _probe_if_due(self, node: _Node) -> None:
        """Ask a rested node whether it is ready. No call waits for this, as the node may still be frozen."""

        def probe() -> None:
            try:
                _ask(node, self._probe_route, TimeLimit(monotonic() + _LONG_SILENCE, _SHORT_SILENCE))
                node.health.passed_probe()
            except FirnError as failure:
                node.health.failed(failure)
            finally:
                node.health.probing.release()

        due = monotonic() >= node.health.rest_ends and node.health.probing.acquire(blocking=False)
        if due and not in_background(probe):
            node.health.probing.release()


def in_background(work: Callable[[], None]) -> threading.Thread | None:
    """Start optional work that does not delay the program's exit. Return None if no thread can be had."""
    thread = threading.Thread(target=work, name="firn", daemon=True)
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread


def _ask(node: _Node, route: routes.Route[T], limit: TimeLimit) -> T:
    origin = node.transport.origin
    try:
        answer = node.transport.send(route.request, limit)
        if 200 <= answer.status < 300:
            return route.parse(answer.body)
    except (OSError, ValueError, RecursionError) as error:
        raise FirnError(f"{origin}: {error}") from None
    except HTTPException:  # its text quotes the answer, which may echo the request
        raise FirnError(f"{origin}: the answer is not whole HTTP") from None
    raise routes.parse_error(origin, answer)


def _is_final(status: int) -> bool:
    """Tell whether every node would give this answer, so that there is no point in asking another."""
    return (400 <= status < 500 and status != 408) or status == 501

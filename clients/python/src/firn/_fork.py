"""Keeps state from being duplicated, by a fork or by a copy. Two holders of one buffer would repeat its IDs."""

import os
from collections.abc import Callable
from os import getpid
from typing import Any, Generic, NoReturn, TypeVar
from weakref import WeakSet

T = TypeVar("T")


class PerProcess(Generic[T]):
    """A value that each process makes for itself, on first use.

    Everything that holds IDs, connections, locks or threads lives in one of these. There are two guards.
    The process ID catches forks that run no Python hooks, such as uWSGI's. The hook below catches a
    descendant that was given the process ID of a dead ancestor.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._by_pid: dict[int, T] = {}
        _instances.add(self)

    def get(self) -> T:
        try:
            return self._by_pid[getpid()]
        except KeyError:
            pass
        for ancestor in self._by_pid.copy().keys() - {getpid()}:
            self._by_pid.pop(ancestor, None)
        # Threads that race here agree on one value. A lock would not do: a fork could copy it while held.
        return self._by_pid.setdefault(getpid(), self._make())


_instances: WeakSet[PerProcess[Any]] = WeakSet()


def _forget_parent() -> None:
    for instance in _instances:
        instance._by_pid = {}


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_forget_parent)


class NeverCopied:
    """A copy is the object itself, since frameworks copy defaults such as `client.next`. Pickling fails."""

    def __copy__(self: T) -> T:
        return self

    def __deepcopy__(self: T, memo: object) -> T:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a firn {type(self).__name__} cannot be pickled; make a client in each process")

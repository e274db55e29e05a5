"""One HTTP exchange with one node, over connections that are kept for reuse."""

import http.client
import io
import re
import socket
import ssl
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, cast
from urllib.parse import urlsplit

from ._fork import PerProcess

_MAX_IDLE_CONNECTIONS = 32
_SMALL_ANSWER_BYTES = 64 * 1024  # always allowed, so that an error fits


@dataclass(frozen=True)
class Request:
    target: str
    answer_bytes: int = 0  # the greatest size of the answer, if it may be large
    method: str = "GET"


@dataclass(frozen=True)
class Answer:
    status: int
    retry_after: str
    body: bytes


@dataclass(frozen=True)
class TimeLimit:
    """An exchange ends at the deadline, or when the node has been silent for `silence` seconds."""

    deadline: float
    silence: float

    def next_wait(self) -> float:
        left = self.deadline - monotonic()
        if left <= 0:
            raise TimeoutError("timed out")
        return min(left, self.silence)


class Transport:
    """The way to one node. It follows no redirect and uses no proxy, so the token goes nowhere else."""

    def __init__(self, url: str, token: str | None, ca_file: str | None) -> None:
        scheme, host, port, authority, self._prefix = _parse_url(url)
        self.origin = f"{scheme}://{authority}"
        self._address = (host, port)
        self._tls = ssl.create_default_context(cafile=ca_file) if scheme == "https" else None
        self._headers = f"Host: {authority}\r\n" + (f"Authorization: Bearer {token}\r\n" if token else "")
        self._idle = PerProcess(_IdleConnections)
        self.closed = False

    def send(self, request: Request, limit: TimeLimit) -> Answer:
        """Return the node's answer, or raise OSError, HTTPException or ValueError."""
        idle = self._idle.get()
        if connection := idle.take():
            try:
                return self._exchange(connection, request, limit)
            except (ConnectionError, ssl.SSLError):
                idle.close()  # The node closed it while it was idle, and probably the others too.
        return self._exchange(self._connect(limit), request, limit)

    def close(self) -> None:
        self.closed = True
        self._idle.get().close()

    def _connect(self, limit: TimeLimit) -> socket.socket:
        connection = socket.create_connection(self._address, limit.next_wait())
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            return self._tls.wrap_socket(connection, server_hostname=self._address[0])
        return connection

    def _exchange(self, connection: socket.socket, request: Request, limit: TimeLimit) -> Answer:
        reusable = False
        try:
            connection.settimeout(limit.next_wait())
            headers = self._headers + ("" if request.method == "GET" else "Content-Length: 0\r\n")
            connection.sendall(f"{request.method} {self._prefix}{request.target} HTTP/1.1\r\n{headers}\r\n".encode())
            max_bytes = max(request.answer_bytes, _SMALL_ANSWER_BYTES)
            with http.client.HTTPResponse(cast(socket.socket, _TimedReader(connection, limit))) as response:
                response.begin()
                body = response.read(max_bytes + 1)
            if len(body) > max_bytes:
                raise ValueError("the answer is too large")
            if response.length:
                raise ValueError("the answer was cut short")
            reusable = not response.will_close
            return Answer(response.status, response.getheader("Retry-After", ""), body)
        finally:
            if reusable and not self.closed:
                self._idle.get().keep(connection)
            else:
                connection.close()


class _IdleConnections:
    """Needs no lock, since a deque's append and pop are atomic."""

    def __init__(self) -> None:
        self._connections: deque[socket.socket] = deque()

    def take(self) -> socket.socket | None:
        with suppress(IndexError):
            return self._connections.pop()
        return None

    def keep(self, connection: socket.socket) -> None:
        if len(self._connections) < _MAX_IDLE_CONNECTIONS:
            self._connections.append(connection)
        else:
            connection.close()

    def close(self) -> None:
        # This sends nothing, so a forked child does not disturb its parent's use of the connections.
        while self._connections and (connection := self.take()):
            connection.close()

    __del__ = close


class _TimedReader(io.RawIOBase):
    """Stands in for HTTPResponse's socket. A socket's own timeout starts anew with every byte that arrives."""

    def __init__(self, connection: socket.socket, limit: TimeLimit) -> None:
        self._connection = connection
        self._limit = limit

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._connection.settimeout(self._limit.next_wait())
        return self._connection.recv_into(buffer)


def _parse_url(url: str) -> tuple[str, str, int, str, str]:
    """Return the scheme, the host, the port, those two as they were written, and the path prefix."""
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"http://{url}")
        plain = re.fullmatch("[!-~]+", url) and not re.search("[@?#,]", url)
        if plain and parts.scheme in ("http", "https") and parts.hostname:
            port = parts.port or (443 if parts.scheme == "https" else 80)
            return parts.scheme, parts.hostname, port, parts.netloc, parts.path.rstrip("/")
    # The URL is not shown, as it may hold a password.
    raise ValueError("a URL must be host:port or http(s)://host:port/prefix, with no user, password or query")

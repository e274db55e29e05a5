"""The errors that calls raise. None shows the token, or more of a URL than its scheme, host and port."""

from collections.abc import Sequence


class FirnError(Exception):
    """A call failed. This is the base of the other errors."""


class AnswerError(FirnError):
    """A node answered with an error.

    `code` is one of firn's stable codes, such as "unknown_tag". It is empty if something else answered,
    such as a proxy. `retry_after` is in seconds, and 0 if the answer named no time.
    """

    def __init__(self, node: str, status: int, code: str, message: str, retry_after: float) -> None:
        super().__init__(node, status, code, message, retry_after)  # lets it be pickled, as process pools do
        self.node = node
        self.status = status
        self.code = code
        self.message = message
        self.retry_after = retry_after

    def __str__(self) -> str:
        status = f"{self.status} {self.code}".rstrip()
        return f"{self.node}: {status}: {self.message}"


class UnavailableError(FirnError):
    """Attempts or time ran out. `failures` has the last failure of each node that failed."""

    def __init__(self, failures: Sequence[FirnError]) -> None:
        super().__init__(failures)
        self.failures = tuple(failures)

    def __str__(self) -> str:
        return "no firn node is available: " + ("; ".join(map(str, self.failures)) or "the call timed out")

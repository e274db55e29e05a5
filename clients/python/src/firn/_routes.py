"""The HTTP routes: what to ask, and how to read the answer. A new call starts with a function here."""

import json
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import quote, urlencode

from ._code import Code, parse_code
from ._errors import AnswerError
from ._transport import Answer, Request

T = TypeVar("T")

MAX_COUNT = 100_000
_MAX_VALUE = 2**63 - 1
_MAX_LINE_BYTES = 20
_MAX_NUMBERS = 1000
_MAX_NUMBER_BYTES = 512  # more than the longest format with the longest key


@dataclass(frozen=True)
class Route(Generic[T]):
    """A request that is safe to repeat. `parse` reads a successful answer, or raises ValueError."""

    request: Request
    parse: Callable[[bytes], T]


def ids(count: int) -> Route[list[int]]:
    return _values("/ids", count)


def seq(tag: str, count: int) -> Route[list[int]]:
    return _values(f"/seq/{tag}", count)


def numbers(tag: str, count: int, key: str | None, ref: str | None) -> Route[list[str]]:
    _check_count(count, _MAX_NUMBERS)
    query = {name: value for name, value in [("count", count), ("key", key), ("ref", ref)] if value is not None}
    request = Request(f"/seq/{tag}?{urlencode(query)}", answer_bytes=count * _MAX_NUMBER_BYTES)
    return Route(request, lambda body: [line.decode() for line in _split_lines(body, count)])


def counter_range(tag: str) -> Route[range]:
    return Route(Request(f"/range/{tag}"), _parse_range)


def resolve(space: str, code: str) -> Route[Code]:
    return Route(Request(_code_path(space, code)), parse_code)


def redeem(space: str, code: str, by: str) -> Route[Code]:
    return Route(Request(f"{_code_path(space, code)}/redeem?by={quote(by, safe='')}", method="POST"), parse_code)


def ready(*, stores: bool) -> Route[bool]:
    return Route(Request("/readyz?stores" if stores else "/readyz"), _parse_ready)


def check_name(noun: str, name: str) -> None:
    """Refuse what cannot be a tag or a code space. What passes needs no escaping in a path."""
    if not re.fullmatch("[A-Za-z0-9_][A-Za-z0-9_.:-]{0,127}", name):
        raise ValueError(f"{noun} {name!r}: want 1 to 128 letters, digits and _ . : -, not starting with . : or -")


def parse_error(node: str, answer: Answer) -> AnswerError:
    """Read an error answer. The body of one that is not firn's is left out, as it may echo the request."""
    try:
        error = json.loads(answer.body)["error"]
        code, message = error["code"], error["message"]
    except (ValueError, LookupError, TypeError, RecursionError):
        code = message = None
    if not (isinstance(code, str) and isinstance(message, str)):
        code, message = "", "the answer is not firn's"
    retry_after = int(answer.retry_after) if re.fullmatch("[0-9]{1,9}", answer.retry_after) else 0
    return AnswerError(node, answer.status, code, message, retry_after)


def _code_path(space: str, code: str) -> str:
    """No code has a dot or a slash. They are escaped twice, since a proxy would take them for steps in the path."""
    return f"/codes/{space}/" + quote(code.replace(".", "%2E").replace("/", "%2F").replace("\\", "%5C"))


def _check_count(count: int, greatest: int) -> None:
    if type(count) is not int or not 1 <= count <= greatest:
        raise ValueError(f"count {count!r}: want a whole number from 1 to {greatest}")


def _values(path: str, count: int) -> Route[list[int]]:
    _check_count(count, MAX_COUNT)
    request = Request(f"{path}?count={count}", answer_bytes=count * _MAX_LINE_BYTES)
    return Route(request, lambda body: _parse_values(body, count))


def _split_lines(body: bytes, count: int) -> list[bytes]:
    lines = body.split(b"\n")
    unfinished = lines.pop()
    if unfinished or len(lines) != count or not all(lines):
        raise ValueError(f"the answer is not {count} whole lines")
    return lines


def _parse_values(body: bytes, count: int) -> list[int]:
    lines = _split_lines(body, count)
    if not all(map(bytes.isdigit, lines)):
        raise ValueError(f"the answer is not {count} lines of digits")
    values = list(map(int, lines))
    if values[-1] > _MAX_VALUE or not all(map(operator.lt, values, values[1:])):
        raise ValueError("the answer is not rising 63-bit values")
    return values


def _parse_range(body: bytes) -> range:
    match json.loads(body):
        case {"first": str(first), "count": int(count), "delta": int(delta)} if first.isdigit():
            last = int(first) + (count - 1) * delta
            if count > 0 and delta > 0 and last <= _MAX_VALUE:
                return range(int(first), last + 1, delta)
    raise ValueError("the answer is not a range")


def _parse_ready(body: bytes) -> bool:
    if body != b"ready\n":
        raise ValueError('the answer is not "ready"')
    return True

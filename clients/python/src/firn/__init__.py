"""Unique IDs and counters from a firn cluster. Start with Client, or AsyncClient under asyncio."""

from ._async_client import AsyncClient, AsyncCodes, AsyncCounter, AsyncNumbers
from ._client import Client, Codes, Counter, Numbers
from ._code import Code
from ._errors import AnswerError, FirnError, UnavailableError
from ._layout import Layout, Parts

__all__ = [
    "AnswerError",
    "AsyncClient",
    "AsyncCodes",
    "AsyncCounter",
    "AsyncNumbers",
    "Client",
    "Code",
    "Codes",
    "Counter",
    "FirnError",
    "Layout",
    "Numbers",
    "Parts",
    "UnavailableError",
]

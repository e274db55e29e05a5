"""Unique IDs and counters from a firn cluster. Start with Client, or AsyncClient under asyncio."""

from ._async_client import AsyncClient, AsyncCounter, AsyncNumbers
from ._client import Client, Counter, Numbers
from ._errors import AnswerError, FirnError, UnavailableError
from ._layout import Layout, Parts

__all__ = [
    "AnswerError",
    "AsyncClient",
    "AsyncCounter",
    "AsyncNumbers",
    "Client",
    "Counter",
    "FirnError",
    "Layout",
    "Numbers",
    "Parts",
    "UnavailableError",
]

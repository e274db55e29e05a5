"""Unique IDs and counters from a firn cluster. Start with Client, or AsyncClient under asyncio."""

from ._async_client import AsyncClient, AsyncCounter
from ._client import Client, Counter
from ._errors import AnswerError, FirnError, UnavailableError
from ._layout import Layout, Parts

__all__ = [
    "AnswerError",
    "AsyncClient",
    "AsyncCounter",
    "Client",
    "Counter",
    "FirnError",
    "Layout",
    "Parts",
    "UnavailableError",
]

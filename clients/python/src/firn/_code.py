"""What a short code stands for."""

import json
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Code:
    text: str  # as it was issued
    number: int | None  # None for a chosen name
    value: str | None  # in a stored space
    redeemed_at: datetime | None
    by: str | None  # what it was redeemed for


def parse_code(body: bytes) -> Code:
    """Raise ValueError unless the answer describes a code."""
    fields = json.loads(body)
    if not (isinstance(fields, dict) and isinstance(fields.get("code"), str)):
        raise ValueError("the answer is not a code")
    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    number, at = texts.get("number"), texts.get("redeemedAt")
    redeemed_at = datetime.fromisoformat(at.replace("Z", "+00:00")) if at else None  # Python 3.10 does not read Z
    return Code(texts["code"], int(number) if number else None, texts.get("value"), redeemed_at, texts.get("by"))

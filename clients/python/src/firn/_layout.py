"""Reading the parts of an ID, with no call to a node."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from ._presets import PRESETS

_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_YEAR_10000_MS = 253402300800000  # ends every layout


@dataclass(frozen=True)
class Parts:
    """What an ID holds. `time` is the start of its tick, in UTC. `datacenter` is 0 in a layout without one."""

    time: datetime
    datacenter: int
    worker: int
    sequence: int


class Layout:
    """Which bits of an ID hold what. The defaults are firn's; a node's /status shows its cluster's."""

    def __init__(self, fields: str = "default", *, epoch_ms: int | None = None, unit_ms: int | None = None) -> None:
        """Take a preset's name, such as "twitter", or a list of fields, which has the default epoch and unit."""
        fields, usual_epoch_ms, usual_unit_ms = PRESETS.get(fields, (fields, *PRESETS["default"][1:]))
        epoch_ms = usual_epoch_ms if epoch_ms is None else epoch_ms
        unit_ms = usual_unit_ms if unit_ms is None else unit_ms
        if epoch_ms < 0 or not 1 <= unit_ms <= 1000:
            raise ValueError("want an epoch_ms of 0 or more, and a unit_ms from 1 to 1000")
        self._widths = _parse_fields(fields)
        self._epoch_ms = epoch_ms
        self._unit_ms = unit_ms

    def decode(self, id: int | str) -> Parts:
        """Split an ID into its parts. Raises ValueError for one that this layout cannot have made."""
        if not re.fullmatch("[0-9]{1,19}", str(id)) or int(id) >= 2**63:
            raise ValueError(f"{id!r} is not an ID")
        rest, values = int(id), {}
        for name, bits in reversed(self._widths.items()):
            rest, values[name] = divmod(rest, 2**bits)
        time_ms = self._epoch_ms + values["time"] * self._unit_ms
        if rest or time_ms >= _YEAR_10000_MS:
            raise ValueError(f"{id} is too great for this layout")
        time = _UNIX_EPOCH + timedelta(milliseconds=time_ms)
        return Parts(time, values.get("datacenter", 0), values.get("worker", 0), values["seq"])


def _parse_fields(fields: str) -> dict[str, int]:
    """Return each field's width in bits, from the highest field to the lowest."""
    if re.fullmatch("time:[0-9]+(,(datacenter|worker|seq):[0-9]+)+", fields):
        pairs = [field.split(":") for field in fields.split(",")]
        widths = {name: int(bits) for name, bits in pairs}
        if len(widths) == len(pairs) and "seq" in widths and sum(widths.values()) <= 64:
            return widths
    raise ValueError(f"fields {fields!r}: want a preset, or up to 64 bits such as time:41,worker:10,seq:12")

"""Time zones: what a local clock shows at a moment, and which zone a column's offsets belong to.

A column's zone is a name from the IANA database, as polars and the databases know them.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from weald.arrays import Array

NO_ZONE = "none"  # in place of a name, for dates and for times that are only what some clock showed

_HOUR = 3600
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_MOMENT = int(datetime(1900, 1, 1, tzinfo=UTC).timestamp())
_LAST_MOMENT = int(datetime(2100, 1, 1, tzinfo=UTC).timestamp())
_SHORTEST_SPELL = 3 * 24 * _HOUR  # no zone has kept an offset for less
_OTHER_NAMES_OF_UTC = ("Etc/UTC", "Etc/GMT", "GMT")
_FIXED_HOURS = range(-12, 15)  # the offsets that have a zone of their own
# Many zones share their offsets. Of those, a large city is the name that readers will know.
_WELL_KNOWN = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Europe/Moscow", "Europe/Istanbul"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "America/Halifax"),
    *("America/Anchorage", "America/Mexico_City", "America/Sao_Paulo", "America/Santiago"),
    *("Asia/Kolkata", "Asia/Kathmandu", "Asia/Jerusalem", "Asia/Tehran", "Africa/Cairo"),
    *("Australia/Sydney", "Australia/Darwin", "Australia/Adelaide", "Pacific/Auckland"),
)


class Offsets(NamedTuple):
    """A zone's seconds ahead of UTC: `ahead[0]` before the first change, and `ahead[i + 1]` from change i on."""

    changes: Array  # in seconds since 1970
    ahead: Array

    def at(self, moments: Array) -> Array:
        return np.asarray(self.ahead[self.changes.searchsorted(moments, "right")])


def is_zone(name: str) -> bool:
    try:
        return name == "UTC" or bool(ZoneInfo(name))
    except (LookupError, ValueError, OSError):
        return False


def known_as(zone: str) -> str:
    """The name that a model keeps for a frame's zone, which may be an offset such as +05:30."""
    if offset := re.fullmatch("([+-])([0-9]{2}):?([0-9]{2})", zone):
        ahead = int(offset[2]) * _HOUR + int(offset[3]) * 60
        return zone_with_fixed(-ahead if offset[1] == "-" else ahead) or "UTC"
    return "UTC" if zone in _OTHER_NAMES_OF_UTC else zone


def name_of(rules: tzinfo) -> str | None:
    """The zone of a datetime's `tzinfo`, if that is a fixed offset or has a name, as those of zoneinfo and pytz do."""
    if isinstance(rules, timezone):
        return zone_with_fixed(rules.utcoffset(None).total_seconds())
    name = getattr(rules, "key", None) or getattr(rules, "zone", None)
    return known_as(name) if name else None


def is_local(zone: str | None) -> bool:
    """Whether this is a zone whose clock may differ from UTC."""
    return zone not in (None, NO_ZONE, "UTC")


def is_fixed(zone: str) -> bool:
    """Whether it is only an offset, and no place."""
    return zone.startswith("Etc/")


def needs_zone(zone: str | None) -> bool | None:
    """Whether new values of a column with this zone must have one (True), must have none (False), or may do either.

    A clock time names no moment until its zone is known. Only where training was in UTC is there one way to take it.
    """
    return None if zone in (None, "UTC") else zone != NO_ZONE


def zone_complaint(zone: str | None, has_zone: bool) -> str | None:
    """What is wrong with new values that have a time zone, or have none, in a column with this zone."""
    if zone is None or needs_zone(zone) in (None, has_zone):
        return None
    if has_zone:
        return "has a time zone, but the model was trained on times without one"
    return f"has no time zone, but the model was trained on times in {zone_text(zone)}"


def zone_text(zone: str) -> str:
    """Word a zone as people write it. The database's Etc/GMT-10 is ten hours ahead."""
    fixed = re.fullmatch("Etc/GMT([+-][0-9]+)", zone)
    return f"UTC{-int(fixed[1]):+}" if fixed else zone


@cache
def offsets_of(zone: str) -> Offsets:
    """List a zone's offsets from 1900 to 2100, for an export to carry. The first and the last hold beyond."""
    rules = ZoneInfo(zone)
    moments = range(_FIRST_MOMENT, _LAST_MOMENT, _SHORTEST_SPELL)
    samples = [(moment, _offset(rules, moment)) for moment in moments]
    changes = [_change(rules, start, stop) for (start, old), (stop, new) in pairwise(samples) if old != new]
    ahead = [_offset(rules, moment) for moment in (_FIRST_MOMENT, *changes)]
    return Offsets(np.array(changes, np.float64), np.array(ahead, np.float64))


def _offset(rules: tzinfo, moment: float) -> int:
    ahead = (_EPOCH + timedelta(seconds=moment)).astimezone(rules).utcoffset()  # Windows has no timestamps below 0
    return int(ahead.total_seconds()) if ahead else 0


def _change(rules: tzinfo, start: int, stop: int) -> int:
    """The first second after `start` that has another offset."""
    old = _offset(rules, start)
    return start + bisect_left(range(start, stop), True, key=lambda moment: _offset(rules, moment) != old)


def zone_with(moments: Array, ahead: Array) -> str | None:
    """A zone that is so many seconds ahead of UTC at each of these moments, if there is one."""
    if not len(ahead):
        return None
    if not np.ptp(ahead) and (hours := ahead[0] / _HOUR) in _FIXED_HOURS:
        return f"Etc/GMT{-int(hours):+}" if hours else "UTC"
    moments = moments.clip(_FIRST_MOMENT, _LAST_MOMENT)
    order = moments.argsort()
    is_turn = np.diff(ahead[order], prepend=np.nan) != 0
    telling = order[is_turn | np.roll(is_turn, -1)]  # the ends of each run of one offset rule out most zones quickly
    for zone in _zones_by_fame():
        rules = ZoneInfo(zone)
        fits_ends = all(_offset(rules, float(moments[row])) == ahead[row] for row in telling)
        if fits_ends and (offsets_of(zone).at(moments) == ahead).all():
            return zone
    return None


def zone_with_fixed(ahead: float) -> str | None:
    """A zone that is this many seconds ahead of UTC all year round, if there is one."""
    seasons = np.array([datetime(2024, month, 1, tzinfo=UTC).timestamp() for month in (1, 7)])
    return zone_with(seasons, np.full(len(seasons), ahead))


def _zones_by_fame() -> Iterator[str]:
    yield from _WELL_KNOWN
    yield from _places()


@cache
def _places() -> list[str]:
    return sorted(zone for zone in available_timezones() if "/" in zone and not is_fixed(zone))

"""Weekdays, months and hours in words."""

from collections.abc import Collection
from typing import Any

from weald.data.calendar import CYCLES
from weald.data.schema import DatePart
from weald.data.zones import NO_ZONE, zone_text


def calendar_text(part: DatePart, labels: Collection[Any]) -> str:
    """What follows "date is": "a Saturday or Sunday", "in November to February" or "at 07:00 to 09:59"."""
    cycle = CYCLES[part.name].labels
    runs = _runs({cycle.index(label) for label in labels}, len(cycle), first=int(part.name == "weekday"))
    items = []
    for run in runs:
        if part.name == "hour":
            items.append(f"{run[0]:02}:00 to {run[-1]:02}:59")
        else:
            items += [f"{cycle[run[0]]} to {cycle[run[-1]]}"] if len(run) > 2 else [cycle[place] for place in run]
    opening = {"weekday": "a " * (len(runs[0]) <= 2), "month": "in ", "hour": "at "}[part.name]
    clock = f" ({zone_text(part.zone)})" if part.zone and part.zone != NO_ZONE else ""
    return opening + " or ".join(filter(None, [", ".join(items[:-1]), items[-1]])) + clock


def _runs(places: set[int], size: int, first: int) -> list[list[int]]:
    """Stretches of neighbours on a ring, by where they start, counted from `first`."""
    starts = [place for place in places if (place - 1) % size not in places] or [first]
    runs = [[start] for start in sorted(starts, key=lambda start: (start - first) % size)]
    for run in runs:
        while len(run) < size and (following := (run[-1] + 1) % size) in places:
            run.append(following)
    return runs

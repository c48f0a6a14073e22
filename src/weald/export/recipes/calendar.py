"""Weekdays, months and hours in SQL, Python, ONNX and words."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.calendar import CalendarPart, local_offsets
from weald.data.zones import NO_ZONE, Offsets, zone_text
from weald.export.programs.dialects import Dialect
from weald.export.programs.onnx_graph import Graph
from weald.export.programs.python_source import Definitions, literal
from weald.export.recipes.emitter import Emitter, SourceCode

_LONGEST_LISTED_RUN = 2  # "Monday or Tuesday", but "Monday to Wednesday"


class CalendarEmitter(Emitter[CalendarPart]):
    def sql(self, dialect: Dialect, source: SourceCode, is_coded: bool) -> str:
        number = dialect.calendar_part(source.cell, self.recipe.name, self.source.zone)
        if self.source.missing_texts:
            number = f"CASE WHEN {source.encoded} IS NOT NULL THEN {number} END"
        pairs = [(str(key), dialect.label(found)) for key, found in self._by_number(is_coded).items()]
        return dialect.look_up(number, pairs) if pairs else number

    def python(self, definitions: Definitions, source: SourceCode, is_coded: bool) -> str:
        value = source.encoded
        if offsets := local_offsets(self.source):
            ends = [*offsets.changes.astype(int).tolist(), math.inf]
            periods = (f"({literal(end)}, {ahead:.0f})" for end, ahead in zip(ends, offsets.ahead, strict=True))
            table = definitions.table("OFFSETS", f"[{', '.join(periods)}]")
            value = definitions.call("_local", value, table)
        value += f" // {self.recipe.tick(self.source):.0f}"
        for times, plus, modulus, divisor in self.recipe.cycle.steps:
            if times > 1:
                value += f" * {times}"
            value = f"({value} + {plus}) % {modulus}"
            if divisor > 1:
                value += f" // {divisor}"
        pairs = ", ".join(f"{number}: {literal(found)}" for number, found in self._by_number(is_coded).items())
        return f'{{{pairs}}}.get({value}, float("nan"))' if pairs else value

    def onnx(self, graph: Graph, source: SourceCode) -> str:
        def apply(operator: str, x: str, number: float) -> str:
            return graph.add(operator, x, np.array(number, np.float64))

        def quotient(x: str, divisor: float) -> str:
            return graph.add("Floor", apply("Div", x, divisor))

        x = source.encoded
        if offsets := local_offsets(self.source):
            x = _on_local_clock(graph, x, offsets)
        x = quotient(x, self.recipe.tick(self.source))
        for times, plus, modulus, divisor in self.recipe.cycle.steps:
            x = apply("Add", apply("Mul", x, times), plus)
            remainder = graph.add("Sub", x, apply("Mul", quotient(x, modulus), modulus))
            x = quotient(remainder, divisor)
        codes = self.recipe.codes_by_number(self.column)
        places = graph.add("Where", apply("Less", x, len(codes)), x, np.array(len(codes), np.float64))
        return graph.add("Gather", np.append(codes, np.nan), graph.cast(places, np.int64))

    def subject(self, source_name: str) -> str:
        return source_name

    def labels_text(self, labels: Collection[Any]) -> str:
        """Such as "a Saturday or Sunday", "in November to February" or "at 07:00 to 09:59"."""
        part = self.recipe.name
        cycle = self.recipe.cycle.labels
        first = cycle.index("Monday") if part == "weekday" else 0
        runs = _runs({cycle.index(label) for label in labels}, len(cycle), first)
        items = []
        for run in runs:
            if part == "hour":
                items.append(f"{run[0]:02}:00 to {run[-1]:02}:59")
            elif len(run) > _LONGEST_LISTED_RUN:
                items.append(f"{cycle[run[0]]} to {cycle[run[-1]]}")
            else:
                items += [cycle[place] for place in run]
        text = items[-1] if len(items) == 1 else f"{', '.join(items[:-1])} or {items[-1]}"
        if self.source.zone and self.source.zone != NO_ZONE:
            text += f" ({zone_text(self.source.zone)})"
        if part == "weekday":
            return text if len(runs[0]) > _LONGEST_LISTED_RUN else f"a {text}"
        return f"in {text}" if part == "month" else f"at {text}"

    def fact(self, source_fact: str, value: float, source_value: float, cell: object) -> str:
        if math.isnan(value) and not math.isnan(source_value):
            return f"{source_fact} (a {self.recipe} new to the model, so taken as missing)"
        return source_fact

    def remark(self, value: float, cell: object, label: str | None) -> str:
        """A date shows its month and hour, but not the weekday that may be why it counts."""
        if self.recipe.name != "weekday" or math.isnan(value):
            return ""
        return self.labels_text([self.column.categories[int(value)]])

    def _by_number(self, is_coded: bool) -> dict[int, Any]:
        """The code or label of each place in the cycle. An hour is its own."""
        if self.column.is_ordered:
            return {}
        place_of = self.recipe.cycle.labels.index
        return {place_of(label): code if is_coded else label for code, label in enumerate(self.column.categories)}


def _on_local_clock(graph: Graph, moments: str, offsets: Offsets) -> str:
    """Add each moment's offset, which a binary search of the zone's changes finds."""
    n_steps = len(offsets.changes).bit_length()
    starts = np.full(2**n_steps, np.nan)  # of each offset; no moment is at or after NaN
    starts[1 : len(offsets.ahead)] = offsets.changes
    all_starts = graph.constant(starts)
    place: str | Array = np.array(0)
    for step in reversed(range(n_steps)):
        further = graph.add("Add", place, np.array(2**step))
        has_begun = graph.add("GreaterOrEqual", moments, graph.add("Gather", all_starts, further))
        place = graph.add("Where", has_begun, further, place)
    return graph.add("Add", graph.add("Floor", moments), graph.add("Gather", offsets.ahead, place))


def _runs(places: set[int], size: int, first: int) -> list[list[int]]:
    """Group places on a ring into stretches of neighbours, ordered by where they start, counted from `first`."""
    starts = [place for place in places if (place - 1) % size not in places] or [first]
    runs = [[start] for start in sorted(starts, key=lambda start: (start - first) % size)]
    for run in runs:
        while len(run) < size and (following := (run[-1] + 1) % size) in places:
            run.append(following)
    return runs

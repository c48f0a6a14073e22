"""The typing step that every format shares: cells in, numbers, dates and categories out.

A value that can be read in two ways (1,234 or 01/02/2024) follows the option given, else what the table's
other values prove, else the convention of the table that a model was trained on. Failing all three it is an error.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import polars as pl

from weald.data.conventions import MISSING, ReadConventions
from weald.data.tables.names import respellings, tidy_labels
from weald.data.tables.options import ReadOptions
from weald.data.tables.values import dates, numbers, units
from weald.data.tables.values.guessing import (
    are_plain_words,
    guess_kind,
    is_na_a_code,
    kind_at_a_glance,
    without_placeholders,
)
from weald.data.tables.values.missing import texts_by_column, without_values
from weald.data.tables.values.offsets import in_given_zone, with_written_zone, zone_of
from weald.data.zones import NO_ZONE
from weald.errors import InputError
from weald.wording import listing

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_TEMPORAL: dict[str, pl.DataType] = {
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "time": pl.Time(),
    "duration": pl.Duration("us"),
}
_PADDING = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff"
_TRUTHS = {"true": "1", "false": "0"}
_LONGEST_QUOTED = 80  # characters of a cell in a message


@dataclass
class TypeInference:
    """Types one frame of cells, and keeps what it found."""

    options: ReadOptions
    where: Callable[[int], str]  # a row's file and line
    kinds: Mapping[str, str] = field(default_factory=dict)  # known in advance
    as_written: Collection[str] = ()
    conventions: ReadConventions = field(default_factory=ReadConventions)
    has_own_nulls: bool = False  # as in `OpenTable`
    found: dict[str, Any] = field(default_factory=dict)  # "decimal" and "date_order", where they mattered
    notes: dict[str, list[str]] = field(default_factory=dict)  # what was done, and to which columns
    percentages: list[str] = field(default_factory=list, init=False)  # the columns written with %
    _units: dict[str, str] = field(default_factory=dict, init=False)  # such as kg or $, by column
    _missing: dict[str, list[str]] = field(default_factory=dict, init=False)  # the user's texts, by column

    def type_frame(self, cells: pl.DataFrame) -> pl.DataFrame:
        self._missing = texts_by_column(self.options.missing_texts, cells.columns)
        cells = pl.DataFrame([self._as_text_if_needed(column) for column in cells])
        plain = self._plain_numbers(cells)
        texts = [column for column in cells if column.dtype == pl.String and column.name not in plain]
        kinds = {text.name: self._known_kind(text.name) or kind_at_a_glance(text) for text in texts}
        levels = _distinct([text for text in texts if kinds[text.name] in (None, "category")])
        typed = {column.name: column for column in cells} | plain
        digits: dict[str, pl.Series] = {}
        days: list[pl.Series] = []
        for text in texts:
            name = text.name
            kind = kinds[text.name]
            if name in levels:
                if are_plain_words(levels[name], self._missing[name]):
                    continue
                labels = self._cleaned(levels[name])
                if (kind := kind or guess_kind(labels, text.unique_counts)) == "category":
                    typed[name] = self._categories(text, levels[name], labels)
                    continue
            if kind == "text":
                typed[name] = tidy_labels(self._cleaned(text))
                continue
            text = without_placeholders(self._cleaned(text))
            if kind == "number":
                digits[name] = self._digits(text)
            elif kind in ("date", "datetime"):
                days.append(text)
            else:
                parse = dates.parse_times if kind == "time" else dates.parse_durations
                typed[name] = self._all_read(text, parse(text), f"a {kind}")
        has_floats = pl.Float64 in cells.dtypes
        typed |= self._written_numbers(digits, [cells[name] for name in plain], has_floats)
        typed |= self._dates(days)
        return pl.DataFrame([self._finished(typed[column.name], column) for column in cells])

    def _known_kind(self, name: str) -> str | None:
        return "category" if name in self.as_written else self.kinds.get(name)

    def _note(self, what: str, column: str) -> None:
        self.notes.setdefault(what, []).append(column)

    def _fault(self, text: pl.Series, wrong: pl.Series, complaint: str) -> InputError:
        row = wrong.arg_true()[0]
        return InputError(f"{self.where(row)}, column {text.name!r}: {text[row][:_LONGEST_QUOTED]!r} {complaint}")

    def _all_read(self, text: pl.Series, values: pl.Series, what: str) -> pl.Series:
        if not (unread := values.is_null() & text.is_not_null()).any():
            return values
        others = f" (nor are {unread.sum() - 1:,} more)" if unread.sum() > 1 else ""
        ways = [f"--missing {text.filter(unread)[0][:_LONGEST_QUOTED]!r} if it means no value"]
        if text.name not in self.kinds:
            ways.append(f"--categorical {text.name!r} if these are labels")
        advice = f"Correct it, or pass {', '.join(ways)}, or --skip-lines if the line is no case"
        raise self._fault(text, unread, f"is not {what}{others}. {advice}")

    def _as_text_if_needed(self, column: pl.Series) -> pl.Series:
        """Send a column that the file has typed through the text route, if it is wanted as something else."""
        kind = self._known_kind(column.name)
        dtype = column.dtype
        if dtype.is_decimal() or dtype == pl.Null:
            column = column.cast(pl.Float64 if dtype != pl.Null else pl.String)
        if dtype != pl.String:
            column = without_values(column, self._missing[column.name])
        if kind is None or dtype == pl.String or dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
            return column
        if kind == "number" and (dtype.is_numeric() or dtype == pl.Boolean):
            return column
        return column if kind in _TEMPORAL and dtype.base_type() == _TEMPORAL[kind] else column.cast(pl.String)

    def _plain_numbers(self, cells: pl.DataFrame) -> dict[str, pl.Series]:
        """The columns that hold nothing but numbers as a program writes them, cast together for speed."""
        hopes = {}
        for column in cells.select(pl.col(pl.String)).head(numbers.FIRST_ROWS):
            if self._known_kind(column.name) in (None, "number"):
                n_whole = column.cast(pl.Int64, strict=False).count()
                n_numbers = column.cast(pl.Float64, strict=False).count()
                if n_numbers or not column.count():
                    hopes[column.name] = pl.Int64() if n_whole == n_numbers > 0 else pl.Float64()
        attempts = pl.DataFrame([cells[name] for name in hopes]).cast(hopes, strict=False)  # type: ignore[arg-type]
        plain = {}
        for attempt in attempts:
            text = cells[attempt.name]
            if attempt.dtype == pl.Int64 and not self._only_missing_unread(text, attempt):
                attempt = text.cast(pl.Float64, strict=False)
            if self._only_missing_unread(text, attempt):
                plain[text.name] = numbers.narrowed(attempt, text)
        return plain

    def _only_missing_unread(self, text: pl.Series, values: pl.Series) -> bool:
        if values.null_count() == text.null_count():
            return True
        return not without_placeholders(self._cleaned(text.filter(values.is_null()).unique())).count()

    def _cleaned(self, text: pl.Series) -> pl.Series:
        is_literal = self.has_own_nulls or text.name in self.as_written
        usual = ["", "?"] if is_literal else MISSING
        missing = [*usual, *self._missing[text.name]]
        text = text.str.strip_chars(_PADDING)
        if (text.str.len_bytes() > max(len(code.encode()) for code in missing)).all():
            return text
        return text.set(text.is_in(missing).fill_null(False), None)

    def _categories(self, text: pl.Series, written: pl.Series, labels: pl.Series) -> pl.Series:
        """Tidy a column of labels. The work is done on the distinct texts, `written`; most then need no change."""
        labels = tidy_labels(labels)
        if not self._known_kind(text.name):
            bare = written.str.strip_chars(_PADDING)
            if "NA" not in labels and "NA" not in self._missing[text.name] and is_na_a_code(bare):
                labels = bare.zip_with(bare.eq_missing("NA"), labels)
                self._note("NA read as a code, unless you pass --missing NA", text.name)
            if joined := respellings(labels, text.unique_counts):
                labels = labels.replace(joined)
                rare, usual = next(iter(joined.items()))
                self._note("spellings joined", f"{text.name}: {rare} = {usual}")
            if units.are_mixed(labels):
                self._note("numbers in several units read as categories", text.name)
            is_number = labels.cast(pl.Float64, strict=False).is_not_null()
            if is_number.any() and 2 * text.unique_counts().filter(is_number).sum() > text.count():
                self._note("numbers and words read as categories", text.name)
        changed = written.ne_missing(labels)
        return text.replace(written.filter(changed), labels.filter(changed)) if changed.any() else text

    def _digits(self, text: pl.Series) -> pl.Series:
        if text.name in self.kinds:  # a model may have been trained on a frame's booleans
            text = text.str.to_lowercase().replace_strict(_TRUTHS, default=text)
        trained = self.conventions.unit_of(text.name)
        word = trained if text.name in self.kinds else units.usual_unit(text.unique())
        amounts = units.without_unit(text, word)
        is_number = numbers.is_number(amounts).fill_null(True)
        if word and not is_number.all():
            self._check_unit(text, units.split(amounts)[1], word)
        self._all_read(text, text.set(~is_number, None), "a number")
        digits = numbers.bare(amounts)
        signs = numbers.signs(amounts).drop_nulls() if digits is not amounts else amounts.clear()
        if unit := word or trained or next(iter(signs.mode().sort()), None):
            self._take_unit(text, amounts, digits, unit)
        return digits

    def _take_unit(self, text: pl.Series, amounts: pl.Series, digits: pl.Series, unit: str) -> None:
        """Check the column's currency and percent signs against its unit, and record that."""
        signs = numbers.signs(amounts)
        if unit == "%":  # 0.4 beside 40% could be either scale, whereas 12 beside $12 is plain
            signs = signs.fill_null("").set(~digits.str.contains("[1-9]").fill_null(False), None)
            self.percentages.append(text.name)
        else:
            self._units[text.name] = unit
        self._check_unit(text, signs, unit)
        if not digits.equals(text):
            self._note("percentages read as fractions" if unit == "%" else f"{unit} dropped", text.name)

    def _check_unit(self, text: pl.Series, written: pl.Series, unit: str) -> None:
        if (other := written != unit).any():
            if self.conventions.unit_of(text.name):
                raise self._fault(text, other, f"is not in {unit}, as the training table was. Convert it to {unit}")
            advice = "Give the column one unit"
            if text.name not in self.kinds:
                advice += f", or pass --categorical {text.name!r} if these are labels"
            raise self._fault(text, other, f"is not in {unit} like the rest. {advice}")

    def _written_numbers(
        self, digits: dict[str, pl.Series], plain: list[pl.Series], has_floats: bool
    ) -> dict[str, pl.Series]:
        """Read numbers with commas, signs or spaces. Commas anywhere put the `plain` columns in question too."""
        given = self.options.decimal
        convention = self.conventions.decimal
        if "," in (given, convention) or any(text.str.contains(r",|\..*\.").any() for text in digits.values()):
            digits = digits | {text.name: without_placeholders(self._cleaned(text)) for text in plain}
            proofs = {name: numbers.decimal_marks(text) for name, text in digits.items()}
            proven = {mark for marks in proofs.values() for mark in marks}
            if has_floats:
                proven.add(".")
            decimal = given or _settled(proven, convention)
            for name, text in digits.items():
                ambiguous = numbers.is_ambiguous(text)
                has_comma = text.filter(ambiguous).str.contains(",").any()
                doubts_points = "," in proven and proofs[name] != {"."}
                if not decimal and ambiguous.any() and (has_comma or doubts_points):
                    raise self._fault(
                        text,
                        ambiguous & text.str.contains(",") if has_comma else ambiguous,
                        "may hold thousands or decimals. Pass --decimal . if a point marks the decimals, "
                        "or --decimal , if a comma does",
                    )
                digits[name] = numbers.with_point(text, decimal or ".")
            if decimal:
                self.found["decimal"] = decimal
        return {name: self._number(text) for name, text in digits.items()}

    def _number(self, digits: pl.Series) -> pl.Series:
        values = self._all_read(digits, digits.cast(pl.Float64, strict=False), "a number")
        if digits.name in self.percentages:
            values = numbers.hundredths(values, digits)
        return numbers.narrowed(values, digits)

    def _dates(self, columns: list[pl.Series]) -> dict[str, pl.Series]:
        readings = {text.name: self._date_readings(text) for text in columns}
        proven = {order for fitting in readings.values() if len(fitting) == 1 for order in fitting} - {""}
        usual = _settled(proven, self.conventions.date_order)
        typed = {}
        for text in columns:
            fitting = readings[text.name]
            order = usual if usual in fitting else self._only_order(text, fitting)
            if order:
                self._note(_ORDERS[order], text.name)
                self.found["date_order"] = usual or order
            self._check_century(text, fitting[order])
            kind = self.kinds.get(text.name) or ("datetime" if dates.has_clock(text) else "date")
            times, note = with_written_zone(text, fitting[order], self.where, self.options.time_zone)
            if note and text.name not in self.kinds:
                self._note(note, text.name)
            typed[text.name] = times.cast(_TEMPORAL[kind]) if zone_of(times) == NO_ZONE else times
        return typed

    def _check_century(self, text: pl.Series, values: pl.Series) -> None:
        """Note a two-digit year in the future. Ask about it beside years of the last century: it may be a birth."""
        is_future = values.dt.year() > date.today().year
        if self.options.last_year or not is_future.any():
            return
        is_short = ~text.str.contains("[0-9]{4}")
        if not (is_future := is_future & is_short).any():
            return
        if ((values.dt.year() < dates.THIS_CENTURY) & is_short).any():
            year = values.filter(is_future)[0].year
            complaint = f"may be in {year} or in {year - 100}. Pass --last-year with the latest year that it can be"
            raise self._fault(text, is_future, complaint)
        self._note("two-digit years read as in the future, see --last-year", text.name)

    def _only_order(self, text: pl.Series, fitting: dict[str, pl.Series]) -> str:
        is_dotted = text.str.contains(r"^[0-9]+\.").all()  # nobody writes 12.31.2024
        first, *others = [order for order in fitting if not (is_dotted and order == "mdy")] or fitting
        if not others:
            return first
        meanings = " or the ".join(_ORDERS[order].split()[0] for order in (first, *others))
        differs = pl.select(pl.any_horizontal(fitting[first] != fitting[order] for order in others)).to_series()
        ways = " or ".join(f"--date-order {order}" for order in (first, *others))
        raise self._fault(text, differs, f"may have the {meanings} first. Pass {ways}")

    def _date_readings(self, text: pl.Series) -> dict[str, pl.Series]:
        """Parse the column under each order of its fields that fits all of it; under "" if order is moot."""
        if not (possible := dates.possible_orders(text)):
            return {"": self._all_read(text, dates.parse_dates(text, "dmy", self.options.last_year), "a date")}
        orders = [self.options.date_order] if self.options.date_order else possible
        readings = {order: dates.parse_dates(text, order, self.options.last_year) for order in orders}
        best = max(readings, key=lambda order: readings[order].count())
        self._all_read(text, readings[best], f"a date with the {_ORDERS[best]} (see --date-order)")
        fitting = {order: values for order, values in readings.items() if values.count() == text.count()}
        if len(fitting) > 1 and all(values.equals(fitting[best]) for values in fitting.values()):
            return {"": fitting[best]}
        return fitting if self.conventions.date_order else dates.plausible(fitting)

    def _finished(self, values: pl.Series, written: pl.Series) -> pl.Series:
        if not values.dtype.is_numeric():
            return in_given_zone(values, self.options.time_zone)
        values = without_values(values, self._missing[values.name])
        if written.dtype.is_float():
            return numbers.narrowed(values, values)
        if values.name in self.kinds:
            return values
        padded = values.dtype.is_integer() and numbers.is_padded(written)
        may_merge = padded or numbers.magnitude(values) >= numbers.EXACT_WHOLE
        is_dotted = self.options.decimal != "." and numbers.merges_dotted_codes(written)
        has_e = numbers.has_codes_with_e(values, written)
        if padded and self.has_own_nulls:  # such a format has numbers, and these were stored as text
            self._note("codes with leading zeros read as categories", values.name)
            return self._cleaned(written).set(values.is_null(), None)
        if is_dotted or has_e or (may_merge and numbers.merges_codes(values, written)):
            way_out = ", unless you pass --decimal ." if is_dotted else ""  # a few list prices look the same
            what = "codes with an E" if has_e else "codes that numbers would merge"
            self._note(f"{what} read as categories{way_out}", values.name)
            return self._cleaned(written.cast(pl.String)).set(values.is_null(), None)
        if padded:
            self._note("leading zeros dropped", values.name)
        return values

    def conventions_to_keep(self) -> ReadConventions:
        """How these cells were read, for a model to read new ones alike."""
        return ReadConventions(
            missing=tuple(self.options.missing_texts),
            categorical=tuple(self.as_written),
            percentages=tuple(self.percentages),
            units=tuple(f"{name}={unit}" for name, unit in self._units.items()),
            last_year=self.options.last_year,
            ignores_case=True,
            **self.found,
        )

    def summary(self) -> list[str]:
        marks = ["decimal comma"] if self.found.get("decimal") == "," else []
        return marks + [f"{what} ({listing(columns, most=3)})" for what, columns in self.notes.items()]


def _settled(proven: set[str], convention: str | None) -> str | None:
    """What the table's values prove, unless they disagree; where they prove nothing, the convention."""
    if not proven:
        return convention
    return min(proven) if len(proven) == 1 else None


def _distinct(texts: list[pl.Series]) -> dict[str, pl.Series]:
    """Each column's distinct texts, in the order of `unique_counts`; found together, on all cores."""
    lists = pl.DataFrame(texts).select(pl.all().unique(maintain_order=True).implode())
    return {levels.name: levels[0].alias(levels.name) for levels in lists}

"""Reading a file as a model expects it: by its columns' names and kinds, a batch at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from weald.data.conventions import ReadConventions
from weald.data.schema import Column, Schema, has_number_labels
from weald.data.tables.cells import Cells
from weald.data.tables.formats.detect import open_table
from weald.data.tables.names import find_columns, find_labels, near_miss, split_names
from weald.data.tables.options import ReadOptions
from weald.data.tables.source import describe
from weald.data.tables.values.infer import TypeInference
from weald.data.tables.values.missing import without_missing_values
from weald.data.tables.values.offsets import Where, as_in_training, zone_of
from weald.data.tables.values.units import scale_clash
from weald.data.zones import is_fixed, is_local, zone_text
from weald.errors import InputError
from weald.wording import listing

_MOST_NAMED = 5  # new labels or absent columns, in a message
_MOST_COUNTED = 100  # new labels of a column in one batch, so that ids cannot fill the memory


@dataclass(frozen=True)
class TypedBatch:
    cells: Cells  # every column of the file, as it is written there, and each row's line
    frame: pl.DataFrame  # the columns asked for, typed, under the model's names and labels
    sources: Mapping[str, str]  # each of those columns' names in the file
    as_read: pl.DataFrame  # `frame` before its labels were matched, where a new label is not yet null

    def with_new_labels(self, schema: Schema) -> pl.DataFrame:
        """`frame`, with the labels that training never saw put back in place of their nulls."""
        restored = []
        for column in (column for column in schema.inputs.columns if column.kind == "category"):
            written = self.cells.frame[self.sources[column.name]].cast(pl.String)
            read = self.frame[column.name]
            is_label = written.str.strip_chars() != ""
            if has_number_labels(column):
                is_label = written.cast(pl.Float64, strict=False).is_not_null()
            is_new = read.is_null() & is_label.fill_null(False)
            restored.append(written.zip_with(is_new, read.cast(pl.String)).alias(column.name))
        return self.frame.with_columns(restored)


def unseen_notice(schema: Schema, name: str, count: int, n_rows: int) -> str:
    """Say that a column has new labels, with no full stop."""
    is_missing = schema.columns[schema.names.index(name)].new_code is None
    notice = f"{name!r} has a category that training never saw in {count:,} of {n_rows:,} rows"
    return f"{notice}, read as missing" if is_missing else notice


class SchemaReader:
    """Reads a file for a model. Iterate for the batches; then `notices` says how it was read and what was new."""

    def __init__(
        self,
        path: Path,
        schema: Schema,
        options: ReadOptions,
        conventions: ReadConventions,
        target: Column | None = None,
    ) -> None:
        """`conventions` are those of the training table. `target` is one more column to read."""
        self._texts = {schema.names[j] for j in schema.texts}
        schema = schema.inputs
        self._path = path
        self._schema = schema
        self._conventions = conventions
        self._kinds = {column.name: column.kind for column in (*schema.columns, *filter(None, [target]))}
        missing = [*options.missing_texts, *conventions.missing]
        self._options = replace(
            options,
            missing=missing,
            last_year=options.last_year or conventions.last_year,
            usual_encoding=conventions.code_page,
        )
        names = list(self._kinds)
        asked = find_columns(split_names(options.categorical, names), names).values()
        as_written = {*asked, *conventions.categorical}
        self._as_written = {name for name in as_written if self._kinds.get(name) == "category"}
        self._settled: dict[str, Any] = {}
        self._unseen: dict[str, Counter[str]] = {}
        self._other_offsets: dict[str, str] = {}
        self.unseen_rows: Counter[str] = Counter()
        self.notices: list[str] = []

    def __iter__(self) -> Iterator[TypedBatch]:
        height = 0
        with open_table(self._path, self._options, self._schema.names, verbatim=True) as table:
            for cells in table:
                if not height:
                    sources = self._sources(cells.frame.columns)
                    if table.header is None and table.unnamed:
                        self._check_positions(cells.frame)
                height += cells.frame.height
                as_read, frame, inference = self._typed(cells, sources, table.stores_fractions)
                yield TypedBatch(cells, frame, sources, as_read)
        self.notices = [describe(table, height, cells.frame.width, self._options, inference.summary())]
        self.notices += self._other_offsets.values()
        for name, examples in self._unseen.items():
            commonest = listing(label for label, _ in examples.most_common(_MOST_NAMED))
            others = " and others" if len(examples) > _MOST_NAMED else ""
            self.notices.append(
                f"{unseen_notice(self._schema, name, self.unseen_rows[name], height)}: {commonest}{others}"
            )

    def read(self, cells: Cells) -> TypedBatch:
        """Type cells that were read elsewhere, from a Parquet file."""
        sources = self._sources(cells.frame.columns)
        as_read, frame, _ = self._typed(cells, sources, stores_fractions=True)
        return TypedBatch(cells, frame, sources, as_read)

    def _typed(
        self, cells: Cells, sources: dict[str, str], stores_fractions: bool
    ) -> tuple[pl.DataFrame, pl.DataFrame, TypeInference]:
        written = pl.DataFrame([cells.frame[source].alias(name) for name, source in sources.items()])
        conventions = replace(self._conventions, **self._settled)
        inference = TypeInference(
            self._options,
            lambda row: f"{self._path}, line {cells.lines[row]}",
            self._kinds,
            self._as_written,
            conventions,
        )
        frame = inference.type_frame(written)
        if clash := scale_clash(frame, inference.percentages, conventions, stores_fractions):
            name, row, complaint = clash
            raise InputError(f"{inference.where(row)}, column {name!r}: {str(written[name][row])[:80]!r} {complaint}")
        self._settle(inference.found, cells)
        dated = (column for column in self._schema.columns if column.kind in ("date", "datetime"))
        frame = frame.with_columns(self._times(column, frame[column.name], inference.where) for column in dated)
        frame = without_missing_values(frame, conventions)
        columns = [self._schema.columns[place] for place in self._schema.labelled]
        labels = [self._labels(column, frame[column.name], written[column.name]) for column in columns]
        return frame, frame.with_columns(labels), inference

    def _times(self, column: Column, times: pl.Series, where: Where) -> pl.Series:
        """Put times in the zone of training. Note other offsets: the one there may have been only a zone's winter."""
        zone = zone_of(times)
        if column.zone and is_fixed(column.zone) and is_local(zone) and zone != column.zone:
            self._other_offsets.setdefault(
                column.name,
                f"{column.name!r} has other offsets than in training, and its hours are taken in "
                f"{zone_text(column.zone)} as there; if its clocks change with the season, train with --time-zone",
            )
        return as_in_training(times, column, where, self._options.time_zone)

    def _sources(self, columns: list[str]) -> dict[str, str]:
        """For each column asked for, its name in the file."""
        found = find_columns(self._kinds, columns)
        names = self._schema.names
        if not self._schema.is_named and not found.keys() & set(names):  # trained on a bare matrix
            others = [column for column in columns if column not in found.values()]
            if len(others) != len(names):
                raise InputError(
                    f"{self._path} has {len(others)} columns for a model that was trained on {len(names)} "
                    "with no names; give it just those, in order"
                )
            found |= dict(zip(names, others, strict=True))
        if absent := [name for name in self._kinds if name not in found]:
            spare = sorted(set(columns) - set(found.values()))
            close = near_miss(absent[0], spare)
            advice = f"if {close!r} is {absent[0]!r}, rename it" if close else f"it has {listing(columns)}"
            raise InputError(f"{self._path} has no column {listing(absent, most=_MOST_NAMED)}; {advice}")
        return {name: found[name] for name in self._kinds}

    def _check_positions(self, cells: pl.DataFrame) -> None:
        """Refuse a file with no header and other columns than in training, unless it only lacks a last target."""
        for last in self._conventions.headerless:
            names = cells.columns
            beyond = names[names.index(last) + 1 :] if last in names else []
            lacks_more = last not in names and last != f"c{cells.width + 1}"
            if lacks_more or any(cells[name].count() for name in beyond):
                raise InputError(
                    f"{self._path} has no header and the columns c1 to {names[-1]}, but the model was trained "
                    f"on c1 to {last}; give it the same columns in the same order"
                )

    def _settle(self, found: dict[str, str], cells: Cells) -> None:
        for name, convention in found.items():
            if self._settled.setdefault(name, convention) != convention:
                raise InputError(
                    f"{self._path}: from line {cells.lines[0]} on, values are written otherwise than above; "
                    f"pass --{name.replace('_', '-')}"
                )

    def _labels(self, column: Column, labels: pl.Series, written: pl.Series) -> pl.Series:
        """Labels as the model spells them, and null for those that it does not know and takes as missing."""
        labels = labels.cast(pl.String)
        known = [str(category) for category in column.categories]
        if written.dtype == pl.String:  # a model trained in Python may know "NA" or " a" as a label
            labels = written.zip_with(written.is_in(known).fill_null(False), labels)
        elif written.dtype.is_numeric():  # which the model refuses where its labels differ only as text
            for number in written.filter(labels.is_not_null()).unique():
                column.code_of(number)
        others = labels.filter(~labels.is_in(known)).drop_nulls()
        if others.is_empty():
            return labels
        spellings = others.unique(maintain_order=True)
        tidied = zip(map(column.code_of, spellings), find_labels(spellings, known), strict=True)
        places = [place if code is None else code for code, place in tidied]
        meant = pl.Series([None if place is None else known[place] for place in places], dtype=pl.String)
        if column.name in self._texts:  # its words count, so the model gets each text as an export would
            is_plain = pl.Series([column.code_of(spelling) is not None for spelling in spellings])
            return labels.replace(spellings, spellings.zip_with(is_plain | meant.is_null(), meant))
        if meant.has_nulls():
            counts = others.unique_counts().filter(meant.is_null())
            self.unseen_rows[column.name] += int(counts.sum())
            examples = zip(spellings.filter(meant.is_null()).head(_MOST_COUNTED), counts, strict=False)
            self._unseen.setdefault(column.name, Counter()).update(dict(examples))
        return labels.replace(spellings, meant if column.new_code is None else meant.fill_null(spellings))

"""The columns and rows that were left out, where they are, and how to get them back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.audit.suspects import Suspect
from weald.evaluation.baseline.run import Result
from weald.report.overview import file_names
from weald.report.phrases import LONGEST_SENTENCE, code, folded, named, option, shown
from weald.wording import counted

MOST_NAMED = 4  # in an option that the terminal spells out
MOST_RUNS = 12  # of lines, before a fold


class Finding(NamedTuple):
    kind: str  # "leak", "id", "constant" or "asked" for columns left out; else "model", "handled" or "check"
    evidence: str
    action: str
    detail: str = ""  # for the page alone


def alike(suspects: Sequence[Suspect]) -> Iterator[tuple[str, list[str], str]]:
    """The reason, the columns and one sentence for suspects that share their evidence; the gravest first."""
    groups: dict[tuple[str, str], list[str]] = {}
    for suspect in sorted(suspects, key=lambda s: ("leak", "id", "asked", "constant", "doubt").index(s.reason)):
        groups.setdefault((suspect.reason, suspect.evidence), []).append(suspect.column)
    for (reason, evidence), names in groups.items():
        subject = named(names) if len(names) == 1 else f"{named(names, 5)}: each"
        yield reason, names, f"{subject} {shown(evidence, LONGEST_SENTENCE)}."


def with_names(flag: str, names: Sequence[str]) -> str:
    whole = option(flag, names)
    return whole if len(names) <= MOST_NAMED else f"{code(flag)} and {folded('the names', whole)}"


def omitted_columns(result: Result) -> Iterator[Finding]:
    suspects = result.design.left_out
    if len({s.evidence for s in suspects if s.reason == "constant"}) > 1:  # one line for them all
        suspects = [replace(s, evidence="is constant or blank") if s.reason == "constant" else s for s in suspects]
    for reason, names, evidence in alike(suspects):
        is_dropped = reason == "asked" and names[0] not in result.design.split_by
        undo = f"Undo by leaving out {code('--drop')}." if is_dropped else f"Undo with {with_names('--keep', names)}."
        yield Finding(reason, evidence, *((undo, "") if reason in ("leak", "id") else ("", undo)))


def omitted_rows(result: Result) -> dict[str, Array]:
    """Places in the source, by the reason that metrics.json gives."""
    known = result.design.target.known
    return {"no target": np.flatnonzero(~known), "twin held out": np.flatnonzero(known)[result.design.withheld]}


def line_runs(result: Result, places: Array) -> dict[str | None, list[str]]:
    """For each file, its lines, as in "4" and "9-12". A frame has no name, and positions from 0."""
    source, names, runs = result.design.source, file_names(result), {}
    for file in np.unique(source.file_of_row[places]):
        lines = source.line_of_row[places[source.file_of_row[places] == file]]
        is_first = np.diff(lines, prepend=-2) != 1
        ends = zip(lines[is_first].tolist(), lines[np.roll(is_first, -1)].tolist(), strict=True)
        runs[names[file] if names else "test" if file else None] = [str(a) if a == b else f"{a}-{b}" for a, b in ends]
    return runs


def _where(result: Result, places: Array) -> str:
    sentences, unit = [], "Lines" if result.design.source.files else "Rows"
    for file, runs in line_runs(result, places).items():
        rest = f", and {folded('more', ', '.join(runs[MOST_RUNS:]))}" * (len(runs) > MOST_RUNS)
        sentences.append(f"{unit}{f' of {code(file)}' if file else ''}: {', '.join(runs[:MOST_RUNS])}{rest}.")
    return " ".join(sentences)


def handled_rows(result: Result) -> Iterator[Finding]:
    design = result.design
    if missing := design.target.n_missing:
        evidence = f"{code(design.target.name)} is blank in {counted(missing, 'row')}."
        detail = f"{_where(result, omitted_rows(result)['no target'])} Undo by filling in their answers."
        yield Finding("handled", evidence, "Such rows were set aside.", detail)
    if design.rows.times is not None and (undated := int(np.sum(design.rows.times == 0))):
        evidence = f"{code(result.options.time)} is blank in {counted(undated, 'row')}."
        yield Finding("handled", evidence, "Such rows count as the earliest.")
    if design.linking and design.split.kind in ("random", "folds"):
        evidence = f"Some rows share a value of {named(design.linking)}."
        yield Finding("handled", evidence, "They stayed on one side of the split.")
    yield from _repeats(result)


def _repeats(result: Result) -> Iterator[Finding]:
    design, duplicates = result.design, result.design.duplicates
    if duplicates is None or not duplicates.n_repeats:
        return
    evidence, detail = f"{counted(duplicates.n_repeats, 'row repeats', 'rows repeat')} an earlier row", ""
    if conflicts := duplicates.count_conflicts(design.target.values):
        evidence += f"; in all, {conflicts:,} rows have a twin with another answer"
    if duplicates.are_natural:
        action = "With so few possible rows that is natural, so they were split like any others."
    elif len(withheld := omitted_rows(result)["twin held out"]):
        action = f"Twins of held-out rows ({len(withheld):,}) were kept out of training."
        detail = f"{_where(result, withheld)} Undo with {code('--plain')}, which skips the whole audit."
    else:
        action = "Twins stayed on one side of the split."
    yield Finding("handled", evidence + ".", action, detail)

"""The columns and rows that were left out, where they are, and how to get them back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from weald.arrays import Array
from weald.evaluation.audit.suspects import Suspect
from weald.evaluation.baseline.regrouping import FEW_RELATED
from weald.evaluation.baseline.result import Result
from weald.evaluation.grouping import count_conflicts
from weald.report.overview import file_names
from weald.report.phrases import LONGEST_SENTENCE, code, folded, named, option, shown
from weald.wording import counted

MOST_NAMED = 4  # in an option that the terminal spells out
MOST_RUNS = 12  # of lines, before a fold


class Finding(NamedTuple):
    kind: str  # "leak", "id", "constant" or "asked" for columns left out; or "model", "handled", "check" or "advice"
    evidence: str
    action: str
    detail: str = ""  # for the page alone

    @property
    def is_left_out(self) -> bool:
        return self.kind not in ("handled", "check", "advice")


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
    suspects = result.experiment.left_out
    if len({s.evidence for s in suspects if s.reason == "constant"}) > 1:  # one line for them all
        suspects = [replace(s, evidence="is constant or empty") if s.reason == "constant" else s for s in suspects]
    for reason, names, evidence in alike(suspects):
        is_dropped = reason == "asked" and names[0] not in result.experiment.split_by
        undo = f"Undo by leaving out {code('--drop')}." if is_dropped else f"Undo with {with_names('--keep', names)}."
        if reason in ("leak", "id"):
            yield Finding(reason, evidence, action=undo)
        else:
            yield Finding(reason, evidence, action="", detail=undo)


def omitted_rows(result: Result) -> dict[str, Array]:
    """Places in the source, by the reason that metrics.json gives."""
    known = result.experiment.target.known
    return {"no target": np.flatnonzero(~known), "twin held out": np.flatnonzero(known)[result.experiment.withheld]}


def line_runs(result: Result, places: Array) -> dict[str | None, list[str]]:
    """For each file, its lines, as in "4" and "9-12". A frame has no name, and positions from 0."""
    source = result.experiment.source
    names = file_names(result)
    runs = {}
    for file in np.unique(source.file_of_row[places]):
        lines = source.line_of_row[places[source.file_of_row[places] == file]]
        is_first = np.diff(lines, prepend=-2) != 1
        ends = zip(lines[is_first].tolist(), lines[np.roll(is_first, -1)].tolist(), strict=True)
        frame_name = "test" if file else None
        name = names[file] if names else frame_name
        runs[name] = [str(a) if a == b else f"{a}-{b}" for a, b in ends]
    return runs


def _where(result: Result, places: Array) -> str:
    sentences = []
    noun = "Lines" if result.experiment.source.files else "Rows"
    for file, runs in line_runs(result, places).items():
        told = ", ".join(runs[:MOST_RUNS])
        if len(runs) > MOST_RUNS:
            told += f", and {folded('more', ', '.join(runs[MOST_RUNS:]))}"
        of_file = f" of {code(file)}" if file else ""
        sentences.append(f"{noun}{of_file}: {told}.")
    return " ".join(sentences)


def handled_rows(result: Result) -> Iterator[Finding]:
    experiment = result.experiment
    if missing := experiment.target.n_missing:
        evidence = f"{code(experiment.target.name)} is missing in {counted(missing, 'row')}."
        detail = f"{_where(result, omitted_rows(result)['no target'])} Undo by filling in their answers."
        yield Finding("handled", evidence, "Such rows were set aside.", detail)
    if experiment.rows.times is not None and (undated := int(np.sum(experiment.rows.times == 0))):
        evidence = f"{code(result.options.time)} is missing in {counted(undated, 'row')}."
        yield Finding("handled", evidence, "Such rows count as the earliest.")
    yield from _related_rows(result)
    yield from _repeats(result)


def _related_rows(result: Result) -> Iterator[Finding]:
    experiment = result.experiment
    if experiment.split.kind not in ("random", "folds"):
        return
    if experiment.linking:
        evidence = f"Some rows share a value of {named(experiment.linking)}."
        yield Finding("handled", evidence, "They stayed on one side of the split.")
    elif count := _count_near_duplicates(result):
        evidence = f"{counted(count, 'row agrees', 'rows agree')} with an earlier row far more than chance explains."
        yield Finding("handled", evidence, "Such near-duplicates stayed on one side of the split.")


def _count_near_duplicates(result: Result) -> int:
    """Count the near-duplicates; 0 if they are too few to be worth a line."""
    relations = result.experiment.grouping.relations
    count = int(relations.duplicates.max() - relations.groups.max()) if relations else 0
    return count if count >= FEW_RELATED * len(result.experiment.rows) else 0


def _repeats(result: Result) -> Iterator[Finding]:
    experiment = result.experiment
    relations = result.experiment.grouping.relations
    if relations is None or not relations.n_repeats:
        return
    evidence = f"{counted(relations.n_repeats, 'row repeats', 'rows repeat')} an earlier row in the columns used"
    texts = experiment.rows.text_only
    if uncompared := [name for name in texts if experiment.rows.features[name].is_unique().all()]:
        evidence += f", apart from {named(uncompared)}"
    n_linked = len(experiment.rows) - 1 - int(relations.duplicates.max())
    if conflicts := count_conflicts(relations.duplicates, experiment.target.answers):
        evidence += f"; in all, {conflicts:,} rows have a duplicate with another answer"
    detail = ""
    if len(withheld := omitted_rows(result)["twin held out"]):
        action = f"Duplicates of held-out rows ({len(withheld):,}) were kept out of training."
        detail = f"{_where(result, withheld)} Undo with {code('--plain')}, which skips the whole audit."
    elif n_linked == relations.n_repeats:
        action = "Duplicates stayed on one side of the split."
    elif _count_near_duplicates(result):
        return  # they are among the near-duplicates, or chance explains them
    elif n_linked:
        action = f"{n_linked:,} of them stayed on one side of the split; the rest are equal by coincidence."
    elif texts:
        return  # those that share a text are told of as related rows
    elif experiment.split.kind == "time":
        action = "They were split by time like any others."
    else:
        action = "So many can be equal by coincidence, so they were split like any others."
    yield Finding("handled", evidence + ".", action, detail)

"""Shifts, leans, calibration and groups in words and as records, for the baseline and the commands alike."""

from collections.abc import Sequence
from typing import Any

from weald.evaluation.scores.calibration import Calibration, Lean
from weald.evaluation.shift import Shift, plainness
from weald.report.phrases import CODE, closed, code, named, number, percent

MOST_TOLD = 3  # shifts with their figures; the others are only named


def change(shift: Shift) -> str:
    """Word a shift, as in "is missing in 96% of rows, against 1% in training"."""
    value = code(shift.value) if isinstance(shift.value, str) else _exact(shift.value)
    state = {
        "blank": "is missing",
        "equal_to": f"is {value}",
        "piled_at": f"is {value}",
        "at_most": f"is at most {value}",
        "above": f"is above {value}",
        "rare": "has a rare or new label",
    }[shift.relation]
    where = "" if shift.group is None else f" from {code(shift.group)}"
    rows = "filled rows" if shift.skips_missing else "rows"
    now = f"{percent(round(shift.share, 4), 0)} of {rows}{where}"
    is_bound = shift.relation == "piled_at" and shift.training_share > 0
    bound = "at most " if is_bound else ""
    return f"{state} in {now}, against {bound}{percent(round(shift.training_share, 4), 0)} in training"


def _exact(value: Any) -> str:
    return number(value, 10) if not isinstance(value, float) or value % 1 else number(int(value))


def shift_sentences(shifts: Sequence[Shift], most_named: int = 12) -> list[str]:
    """Word the shifts, with figures for the most important and for the plainest of the others."""
    plainest = sorted(shifts[1:], key=plainness, reverse=True)[: MOST_TOLD - 1]
    told = [shift for shift in shifts if shift is shifts[0] or shift in plainest]
    others = [shift.column for shift in shifts if shift not in told]
    also = [f"Also shifted: {named(others, most_named)}."] if others else []
    return [*(f"{code(shift.column)} {change(shift)}." for shift in told), *also]


def shift_notice(shifts: Sequence[Shift]) -> str:
    heading = "These rows have shifted from the training rows:"
    return plain("\n  ".join([heading, *shift_sentences(shifts)]))


def lean_sentence(lean: Lean, who: str) -> str:
    where = "" if lean.group is None else f" in {code(lean.group)}"
    side = "low" if lean.expected < lean.observed else "high"
    if lean.label is None:
        gap = number(abs(lean.observed - lean.expected), 3)
        mean = number(lean.observed)
        return f"The {who} is biased{where}: its predictions are too {side} by {gap} on average, on a mean of {mean}."
    return (
        f"The {who} is biased{where}: its probabilities of {code(lean.label)} are too {side}. They average "
        f"{percent(lean.expected)}, but {percent(lean.observed)} of the rows are of that class."
    )


def observed_and_expected(calibration: Calibration, has_positive: bool) -> str:
    counted = "positive" if has_positive else "right"
    return f"{calibration.observed:,} rows are {counted}, where it expects {calibration.expected:,.0f}"


def plain(sentence: str) -> str:
    return closed(sentence).replace(CODE, "")


def shift_records(shifts: Sequence[Shift]) -> list[dict[str, Any]]:
    return [
        {"column": one.column, "evidence": plain(change(one))}
        | {"share": one.share, "training_share": one.training_share, "group": one.group}
        for one in shifts
    ]


def lean_record(lean: Lean | None) -> dict[str, Any] | None:
    return lean and {"class": lean.label, "observed": lean.observed, "expected": lean.expected, "group": lean.group}


def calibration_record(calibration: Calibration) -> dict[str, Any]:
    bins = [
        {"rows": rows, "expected": expected, "observed": observed.value, "interval": [observed.low, observed.high]}
        for rows, expected, observed in calibration.bins
    ]
    return {"observed": calibration.observed, "expected": calibration.expected, "bins": bins}

"""What is said of leaks: the columns under suspicion, what the score owes to them, and what the ones left out gave."""

from weald.evaluation.audit.suspects import Suspect
from weald.evaluation.baseline.ablation import Ablation
from weald.evaluation.baseline.decisive import DOMINANT
from weald.evaluation.baseline.result import Result
from weald.evaluation.baseline.scoring import HeldOut
from weald.report.phrases import alone_gives, code, figure, named

MOST_TOP = 3


def warned(result: Result) -> list[Suspect]:
    """The columns that stayed in under suspicion, each with the plainest evidence against it."""
    experiment = result.experiment
    found = [suspect for suspect in experiment.overruled if suspect.reason != "constant"]
    found += [Suspect(name, "doubt", alone_gives(alone.metrics)) for name, alone in result.decisive.items()]
    found += [doubt for doubt in experiment.doubts if not doubt.may_be_missing]
    if result.dominant:
        found.append(Suspect(result.dominant, "doubt", f"matters over {DOMINANT} times as much as any other column"))
    first: dict[str, Suspect] = {}
    for suspect in [*found, *experiment.doubts]:
        first.setdefault(suspect.column, suspect)
    return list(first.values())


def score_without(result: Result, names: list[str], subject: str | None = None) -> str:
    """Say what the forest scores without these columns; nothing if that was not tried."""
    if (ablation := _ablation(result, names)) is None:
        return ""
    subject = subject or ("it" if len(names) == 1 else "them")
    if len(names) == result.experiment.rows.features.width:
        return f"Without {subject} there is only the dummy."
    forest = "a quick forest" if ablation.is_quick else "the forest"
    noun = ""
    if result.truth.task.is_quantity:
        noun = "an R² of "
    elif _is_by_auc(result):
        noun = "an AUC of "
    without = _score(result, ablation.without)
    with_all = _score(result, ablation.with_all)
    return f"Without {subject} {forest} gets {noun}{without}, against {with_all}."


def without_top_columns(result: Result) -> str:
    """The score without the top column, and without those that stand in for it. The suspects' is told elsewhere."""
    first = result.in_turn[:1] or list(result.importances)[:1]
    told = set(result.suspected) if result.may_flatter else None
    if told == set(result.in_turn) or not result.beats_chance(result.answer):
        return ""
    is_told = told == set(first)
    sentence = "" if is_told else score_without(result, first, f"the top column, {named(first)},")
    if len(result.in_turn) < 2 or (ablation := _ablation(result, result.in_turn)) is None:
        return sentence
    if is_told:
        return score_without(result, result.in_turn, named(result.in_turn))
    return f"{sentence[:-1]}; without {named(result.in_turn[1:])} too, {_score(result, ablation.without)}."


def _ablation(result: Result, names: list[str]) -> Ablation | None:
    return result.ablations.get(tuple(sorted(names)))


def _is_by_auc(result: Result) -> bool:
    """Whether side scores are given as AUC: under a budget accuracy says little, and they have no threshold."""
    return result.options.max_fpr is not None


def _score(result: Result, scored: HeldOut) -> str:
    if result.truth.task.is_quantity:
        return figure("r2", scored.metrics["r2"])
    area = scored.metrics.get("auc")
    if _is_by_auc(result):
        return figure("auc", area)
    return figure("accuracy", scored.metrics["accuracy"]) + ("" if area is None else f" (AUC {figure('auc', area)})")


def top_columns(result: Result) -> str:
    """The columns that the forest leans on most."""
    top = [name for name, importance in result.importances.items() if importance.value > 0][:MOST_TOP]
    return f"{', '.join(code(name) for name in top)}." if top else "No column helps the forest on held-out rows."


def suspicion(result: Result) -> str:
    """What must be said beside a score that owes something to suspected columns."""
    names = result.suspected
    kept = [suspect.column for suspect in result.experiment.overruled]
    if set(names) <= set(kept):
        doubt = f"You kept {named(names, 3)}, which the audit would leave out, so these scores may flatter."
    else:
        doubt = f"{named(names, 3)} may leak, so these scores may flatter."
    return f"{doubt} {score_without(result, names)}".strip()

"""What is said of leaks: the columns under suspicion, what the score owes to them, and what the ones left out gave."""

from weald.evaluation.audit.suspects import Suspect
from weald.evaluation.baseline.ablation import Ablation
from weald.evaluation.baseline.decisive import DOMINANT
from weald.evaluation.baseline.result import Result
from weald.evaluation.baseline.scoring import HeldOut
from weald.evaluation.scores.catalogue import METRICS
from weald.report.phrases import TITLES, alone_gives, figure, named, score_phrase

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
    if ablation.is_quick:  # its own scores would differ from those in the comparison
        return f"Without {subject} a smaller, quicker forest {_change(result, ablation)}."
    without = score_phrase(_shown_metric(result), _score(result, ablation.without))
    return f"Without {subject} the forest has {without}, against {_score(result, ablation.with_all)}."


def without_top_columns(result: Result) -> str:
    """The score without the top column, and without those that stand in for it. The suspects' is told elsewhere."""
    first = result.in_turn[:1] or list(result.importances)[:1]
    told = set(result.suspected) if result.may_flatter else None
    if told == set(result.in_turn) or not result.beats_chance(result.answer):
        return ""
    is_told = told == set(first)
    sentence = "" if is_told else score_without(result, first, f"its top column, {named(first)},")
    if len(result.in_turn) < 2 or (ablation := _ablation(result, result.in_turn)) is None:
        return sentence
    if is_told:
        return score_without(result, result.in_turn, named(result.in_turn))
    outcome = f"it {_change(result, ablation)}" if ablation.is_quick else _score(result, ablation.without)
    return f"{sentence[:-1]}; without {named(result.in_turn[1:])} too, which would take its place, {outcome}."


def _ablation(result: Result, names: list[str]) -> Ablation | None:
    return result.ablations.get(tuple(sorted(names)))


def _usual_metric(result: Result) -> str:
    return result.truth.task.ranking_metrics(len(result.truth.classes))[0]


def _change(result: Result, ablation: Ablation) -> str:
    """As in "loses 0.021 of AUC", by the task's usual metric: a quick forest has no threshold for a budget."""
    metric = _usual_metric(result)
    without = ablation.without.metrics[metric]
    with_all = ablation.with_all.metrics[metric]
    if without is None or with_all is None or round(with_all - without, 3) <= 0:
        return "scores as well"
    if METRICS[metric].style == "rate":
        return f"loses {100 * (with_all - without):.1f} points of {TITLES[metric].lower()}"
    return f"loses {figure(metric, with_all - without)} of {METRICS[metric].phrase.partition(' ')[2]}"


def _shown_metric(result: Result) -> str:
    """The metric that ranks the models, unless that is recall within a budget, which needs a threshold."""
    return result.experiment.metric if result.options.max_fpr is None else _usual_metric(result)


def _score(result: Result, scored: HeldOut) -> str:
    metric = _shown_metric(result)
    return figure(metric, scored.metrics[metric])


def top_columns(result: Result) -> str:
    """The columns that the forest leans on most."""
    top = [name for name, importance in result.importances.items() if importance.value > 0][:MOST_TOP]
    return f"The forest relies most on {named(top)}." if top else "No column helps the forest on held-out rows."


def suspicion(result: Result) -> str:
    """What must be said beside a score that owes something to suspected columns."""
    names = result.suspected
    kept = [suspect.column for suspect in result.experiment.overruled]
    if set(names) <= set(kept):
        doubt = f"You kept {named(names, 3)}, which the audit would leave out, so these scores may be too good."
    else:
        doubt = f"{named(names, 3)} may leak the answer, so these scores may be too good."
    return f"{doubt} {score_without(result, names)}".strip()

"""--threshold, for the commands that use a saved model."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from weald.cli.terminal import notice, option
from weald.errors import InputError
from weald.learners import LEARNERS
from weald.model.file import load
from weald.model.model import Model

Threshold = Annotated[str | None, option("Alert on scores above this, in place of the model's own threshold.", "X")]


def load_at(path: Path, threshold: str | None, positive: str | None = None, n_jobs: int | None = None) -> Model:
    """The model, alerting above `threshold` if one is given; on the class `positive`, or else on its usual one."""
    model = load(path, n_jobs=n_jobs or -1)
    if threshold is None:
        return model
    from weald.evaluation.scores.outcomes import parse_rate
    from weald.evaluation.target import positive_class

    level = parse_rate(threshold, "--threshold")
    if not model.task.has_target:
        return replace(model, threshold=level)
    if not LEARNERS[model.kind].has_scores:
        raise InputError("a rule holds or does not, so --threshold has no score to cut; fit again with a new --max-fpr")
    if [len(classes) for classes in model.classes_by_output] != [2]:
        raise InputError(f"--threshold is for a model of two classes or an isolation forest, which {path} is not")
    alert = positive_class(model, positive)
    notice(f"Predicting {model.classes.tolist()[alert]!r} where its {model.score_name} is above {level}.")
    return replace(model, positive=alert, threshold=level)

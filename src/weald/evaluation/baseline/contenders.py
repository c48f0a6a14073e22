"""The models that a baseline compares: a dummy, each learner that suits the task, and the references of --also."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from weald import learners
from weald.evaluation.baseline import references
from weald.evaluation.baseline.candidates import CANDIDATES, only_defaults
from weald.evaluation.baseline.fitting import Fitted, Settings, fit_dummy, fit_learner
from weald.evaluation.baseline.options import Options
from weald.evaluation.dataset import Dataset
from weald.evaluation.target import TargetColumn
from weald.learners import Learner


@dataclass(frozen=True)
class Contender:
    name: str
    title: str  # in a sentence, after "the"
    fit: Callable[[Dataset, Settings, Options], Fitted]
    candidates: Callable[[Dataset, Options], list[Settings]] = only_defaults  # to choose from, the default first
    has_scores: bool = True  # this and the next two are as in a `Learner`
    is_stable: bool = False
    has_out_of_bag: bool = False


def contender_of(learner: Learner) -> Contender:
    return Contender(
        learner.name,
        learner.title,
        partial(fit_learner, learner),
        CANDIDATES.get(learner.name, only_defaults),
        has_scores=learner.has_scores,
        is_stable=learner.is_stable,
        has_out_of_bag=learner.has_out_of_bag,
    )


DUMMY = Contender("dummy", "dummy", lambda rows, *_: fit_dummy(rows))
TREE = contender_of(learners.TREE)
FOREST = contender_of(learners.FOREST)
REFERENCES = {
    "linear": Contender("linear", "linear model", references.fit_linear, is_stable=True),
    "perceptron": Contender("perceptron", "perceptron", references.fit_perceptron),
}


def contender_named(name: str) -> Contender:
    if name in learners.LEARNERS:
        return contender_of(learners.LEARNERS[name])
    return DUMMY if name == DUMMY.name else REFERENCES[name]


def wanted_learners(options: Options) -> list[Learner]:
    """Those that a baseline with these options may fit, whatever its target."""
    supervised = [
        one
        for one in learners.learners_for(options.duration is not None).values()
        if any(task.has_target for task in one.tasks)
    ]
    return [learner for learner in supervised if options.max_fpr is not None or not learner.needs_budget]


def contenders_for(target: TargetColumn, options: Options) -> list[Contender]:
    """The models to compare on this target, the dummy first."""
    suited = [
        learner
        for learner in wanted_learners(options)
        if target.task in learner.tasks and len(target.classes) <= (learner.most_classes or len(target.classes))
    ]
    asked = [reference for name, reference in REFERENCES.items() if name in options.references]
    return [DUMMY, *map(contender_of, suited), *asked]

"""The one table of learners. Commands, the baseline, model files and exports all read it.

A learner is a function `learn(data, settings, request) -> Learned` in `weald.training`. Its row names it, and does
not import it, so that loading and using a model never pays for the code that trains one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from weald.data.tasks import ANOMALY, CLASSIFICATION, REGRESSION, SURVIVAL, Task

if TYPE_CHECKING:
    from weald.model.model import Model
    from weald.training.data import TrainingData
    from weald.training.request import Learned, Request

_OF_TREES = (
    "max_depth",
    "max_leaf_nodes",
    "min_samples_leaf",
    "max_features",
    "criterion",
    "class_weight",
    "ccp_alpha",
)


@dataclass(frozen=True, kw_only=True)
class Learner:
    name: str  # after --model, in a model's file, and in metrics.json
    title: str  # in a sentence, after "the"
    function: str  # as "module:name"
    tasks: tuple[Task, ...] = (CLASSIFICATION, REGRESSION)
    settings: tuple[str, ...] = ()  # those that `weald fit` may be given
    is_readable: bool = False  # a person can follow the whole model
    has_scores: bool = True  # which rank rows, so that a threshold can be set on them
    has_probabilities: bool = True  # those scores estimate the classes' probabilities
    is_stable: bool = True  # it changes little when it is fitted again, so a threshold carries over
    has_out_of_bag: bool = False  # it takes the setting `oob_score`
    checks_itself: bool = False  # on rows that it holds out, so it cannot learn from one row
    needs_budget: bool = False  # of false positives
    most_classes: int | None = None  # beyond which a baseline leaves it out
    to_shrink: str = (
        "train it with fewer trees or a larger min_samples_leaf"  # advice for a model that is too large to export
    )

    @property
    def a_title(self) -> str:
        return f"{'an' if self.title[0] in 'aeiou' else 'a'} {self.title}"

    def learn(self, data: "TrainingData", settings: dict[str, Any], request: "Request") -> "Learned":
        module, name = self.function.split(":")
        learn: Callable[..., Learned] = getattr(import_module(module), name)
        learned = learn(data, settings, request)
        return replace(learned, model=with_settings(learned.model, settings, request.seed))


def with_settings(model: "Model", settings: dict[str, Any], seed: int) -> "Model":
    """The model with a record of how a learner made it."""
    from weald.model.settings import plain_settings

    return replace(model, settings=plain_settings(settings | {"random_state": seed}))


TREE = Learner(
    name="tree",
    title="tree",
    function="weald.training.fit:learn_tree",
    settings=(*_OF_TREES, "lookahead"),
    is_readable=True,
    is_stable=False,
)
RULES = Learner(
    name="rules",
    title="rule list",
    function="weald.training.rules.fit:learn",
    tasks=(CLASSIFICATION,),
    settings=("max_rules",),
    is_readable=True,
    has_scores=False,
    has_probabilities=False,
    is_stable=False,
    checks_itself=True,
    needs_budget=True,
)
FOREST = Learner(
    name="forest",
    title="forest",
    function="weald.training.fit:learn_forest",
    settings=(*_OF_TREES, "n_estimators"),
    has_out_of_bag=True,
)
REFINED = Learner(
    name="refined",
    title="refined forest",
    function="weald.training.refined.fit:learn",
    checks_itself=True,
    to_shrink="use a random forest, whose size can be set",
    most_classes=50,  # its time and memory grow with the classes
)
ISOLATION = Learner(
    name="isolation",
    title="isolation forest",
    function="weald.training.isolation:learn",
    tasks=(ANOMALY,),
    settings=("n_estimators",),
    has_probabilities=False,
    to_shrink="train it with fewer trees or a smaller max_samples",
)
LEARNERS = {learner.name: learner for learner in (TREE, RULES, FOREST, REFINED, ISOLATION)}

# With a follow-up, these stand in for the learners of the same names.
SURVIVAL_TREE = replace(
    TREE,
    title="survival tree",
    function="weald.training.survival:learn_tree",
    tasks=(SURVIVAL,),
    settings=("max_depth", "max_leaf_nodes", "min_samples_leaf"),
)
SURVIVAL_FOREST = Learner(
    name=FOREST.name,
    title="survival forest",
    function="weald.training.survival:learn_forest",
    tasks=(SURVIVAL,),
    settings=("n_estimators", "max_depth", "min_samples_leaf"),
    checks_itself=True,
)
SURVIVAL_LEARNERS = {learner.name: learner for learner in (SURVIVAL_TREE, SURVIVAL_FOREST)}


def learners_for(has_follow_up: bool) -> dict[str, Learner]:
    return SURVIVAL_LEARNERS if has_follow_up else LEARNERS

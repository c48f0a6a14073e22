"""A fitted sum of trees, with all that is needed to use it and nothing of scikit-learn."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from weald.arrays import Array
from weald.data.as_read import as_read
from weald.data.conventions import ReadConventions
from weald.data.encoding import encode
from weald.data.schema import Schema
from weald.data.summary import TrainingSummary
from weald.data.tasks import REGRESSION, Task
from weald.errors import InputError
from weald.model.hazard import BaselineHazard, risks_of
from weald.model.interval import Spread, central_levels
from weald.model.merge import Merge
from weald.model.nodes import NodeTable
from weald.model.output import Output, least_lead
from weald.model.prediction import Predictor
from weald.model.rule_list import RuleCounts
from weald.model.trees import Trees
from weald.threads import count_threads

MOST_SCORES = 2_000_000  # at a time, where rows come in batches


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted model, as `load` returns it and as an estimator's `model_` holds it. You do not make one yourself.

    `predict` and `predict_proba` match a frame's columns by name, and ignore other columns.

    Attributes
    ----------
    kind : str
        "tree", "forest", "refined", "rules" or "isolation".
    task : str
        "classification", "regression", "anomaly" or "survival".
    target : str or None
        The name of the column that it predicts.
    schema : object
        Its input columns: `schema.names` lists them.
    classes : ndarray or None
        A classifier's labels.
    positive : int or None
        Of two classes, the position in `classes` of the one that is the alert.
    threshold : float or None
        It alerts where that class's probability, or the anomaly score, is above this. With None, a classifier predicts
        the likeliest class.
    settings : dict
        The settings that made it, for `as_estimator`.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> tree.model_.kind
    'tree'
    >>> tree.model_.predict_proba([[7]])
    array([[1., 0.]])
    """

    schema: Schema
    trees: Trees
    kind: str  # the name of its learner. That decides how it is described, and never what it predicts.
    task: Task
    output: Output
    classes_by_output: tuple[Array, ...] = ()
    target: str | None = None  # the name of the column that it predicts
    is_weighted: bool | None = False  # some training rows counted more than others; None if its file does not say
    class_weights: tuple[float, ...] = ()  # of a weighted single tree, if all the rows of a class weighed the same
    positive: int | None = None  # which of two classes is the alert
    threshold: float | None = None  # alert when its probability is above this; None for the likeliest class
    merge: Merge | None = None  # how more labels became these two classes
    rule_counts: RuleCounts | None = None  # of a rule list
    conventions: ReadConventions = field(default_factory=ReadConventions)  # how its training table was written
    summary: TrainingSummary | None = None  # of its training columns, if a command fitted it
    spread: Spread | None = None  # of a regression that gives intervals
    hazard: BaselineHazard | None = None  # of a survival model
    settings: dict[str, Any] = field(default_factory=dict)  # that made it, for `as_estimator`

    def __post_init__(self) -> None:
        object.__setattr__(self, "schema", as_read(self.schema, self.conventions))

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    def __repr__(self) -> str:
        shape = "tree" if self.kind == "tree" else f"{self.kind} of {len(self.trees)} trees"
        return f"<weald {self.task} {shape} on {len(self.schema.inputs.columns)} columns>"

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.trees)

    @property
    def classes(self) -> Any:
        """The labels as an array; with several outputs, a tuple of arrays; None if the task has no classes."""
        if len(self.classes_by_output) == 1:
            return self.classes_by_output[0]
        return self.classes_by_output or None

    @property
    def rows_at_once(self) -> int:
        return max(1, MOST_SCORES // self.trees.n_values)

    @property
    def score_name(self) -> str:
        """The right word for a class's score. Weights move it away from the share of rows that have the class."""
        if self.kind == "rules":
            return "score"  # 1 or 0
        return {False: "probability", True: "weighted score", None: "score"}[self.is_weighted]

    def tree(self, index: int = 0) -> NodeTable:
        return NodeTable(self.trees[index], [len(classes) for classes in self.classes_by_output])

    @property
    def is_vote(self) -> bool:
        """Whether each tree is a model in itself, and the score their mean, as in a tree or a random forest."""
        is_mean = self.output == Output(len(self.trees))
        return is_mean and (self.trees.holds_shares if self.task.has_classes else self.task.is_quantity)

    def member(self, index: int) -> "Model":
        """One of the trees as a model of its own: a voter, or else a regression of the numbers that it adds."""
        tree = self.trees[index]
        if self.is_vote:
            return replace(self, trees=tree, kind="tree", output=Output(), settings={})
        addend = replace(tree, n_outputs=tree.n_values)
        return Model(self.schema, addend, "tree", REGRESSION, Output(), conventions=self.conventions)

    def encode(self, X: Any) -> Any:
        """Turn X into the numbers that the trees compare. A frame's columns are matched by name."""
        return encode(self.schema, X)

    def raw_scores(self, matrix: Any, n_jobs: int | None = 1) -> Array:
        """Score encoded rows before the link, adding leaves in the trees' order. Rows by `trees.n_values`."""
        return self.output.raw_scores(self.predictor.sums(matrix, count_threads(n_jobs)))

    def scores(self, matrix: Any, n_jobs: int | None = 1) -> Array:
        return self.output.linked(self.raw_scores(matrix, n_jobs))

    def leaf_raw_scores(self) -> Array:
        """The raw scores of each leaf record of a single tree."""
        return self.output.raw_scores(self.trees.leaf_values().copy())

    def predictions_from_raw(self, raw: Array) -> Array:
        """Turn raw scores into labels, numbers, risks, or -1 for an anomaly and else 1. The first class wins a tie."""
        if self.task.has_follow_up:
            return risks_of(raw)
        if not self.task.has_target:
            return np.where(raw[:, 0] < self.output.longest_odd_path(self.threshold), -1, 1)
        if not self.task.has_classes:
            return self.output.linked(raw[:, 0] if self.trees.n_outputs == 1 else raw)
        if self.trees.n_outputs > 1:
            parts = zip(self.classes, self.probabilities(raw), strict=True)
            return np.stack([classes[shares.argmax(axis=1)] for classes, shares in parts], axis=1)
        return np.asarray(self.classes.take(self.class_indexes_from_raw(raw)))

    def class_indexes_from_raw(self, raw: Array) -> Array:
        """For a classifier with one output, its predictions as indexes into `classes`."""
        positive = self.positive
        if self.output.link != "softmax":
            return choose_classes(self.output.linked(raw), positive, self.threshold)
        if self.threshold is None or positive is None:
            return choose_classes(raw, None, None)
        return np.where(raw[:, positive] - raw[:, 1 - positive] > least_lead(self.threshold), positive, 1 - positive)

    def probabilities(self, scores: Array) -> Any:
        """Arrange scores as probabilities: rows by classes or, with several outputs, a list of such."""
        if not self.task.has_classes:
            raise AttributeError(f"a model for {self.task} has no probabilities; use predict")
        if self.trees.n_outputs == 1:
            return scores
        return np.split(scores, np.cumsum([len(classes) for classes in self.classes])[:-1], axis=1)

    def predict(self, X: Any, n_jobs: int | None = 1) -> Array:
        """Predict each row's class, number or risk; for an isolation forest, -1 for an anomaly and otherwise 1."""
        return self.predict_encoded(self.encode(X), n_jobs)

    def predict_encoded(self, matrix: Any, n_jobs: int | None = 1) -> Array:
        if len(self.trees) > 1 or matrix.shape[0] == 1:
            return self.predictions_from_raw(self.raw_scores(matrix, n_jobs))
        return self._verdicts.take(self.predictor.leaves(matrix, count_threads(n_jobs))[:, 0], axis=0)

    @cached_property
    def _verdicts(self) -> Array:
        """What a single tree predicts at each of its nodes that is a leaf."""
        return self.predictions_from_raw(self.leaf_raw_scores()).take(self.trees.records(), axis=0)

    def predict_proba(self, X: Any, n_jobs: int | None = 1) -> Any:
        """Predict each class's probability: rows by classes, in the order of `classes`."""
        return self.probabilities(self.scores(self.encode(X), n_jobs))

    def predict_event_probability(self, X: Any, horizons: Any = (), n_jobs: int | None = 1) -> Array:
        """Predict the probability of the event by each of these times, or by the model's own. Rows by horizons."""
        hazard = hazard_of(self).with_horizons(horizons)
        return hazard.event_probabilities(self.raw_scores(self.encode(X), n_jobs))

    def with_horizons(self, horizons: Any) -> "Model":
        """The same model, whose answers and exports give the probability of the event by these times, if any."""
        if not np.size(horizons):
            return self
        return replace(self, hazard=hazard_of(self).with_horizons([*dict.fromkeys(np.ravel(horizons))]))

    def predict_interval(self, X: Any, coverage: float = 0.9, n_jobs: int | None = 1) -> Array:
        """Predict a low and a high end for each row. They hold the target in about `coverage` of new rows."""
        return self.interval(self.encode(X), coverage, n_jobs)

    def predict_quantiles(self, X: Any, quantiles: Any, n_jobs: int | None = 1) -> Array:
        """Predict quantiles of each row's target, such as [0.1, 0.5, 0.9]. They never cross."""
        return self.quantiles(self.encode(X), quantiles, n_jobs)

    def interval(self, matrix: Any, coverage: float, n_jobs: int | None = 1) -> Array:
        """Predict each encoded row's interval: the central quantiles, widened where need be to hold the prediction."""
        predictions = self.predict_encoded(matrix, n_jobs)
        low, high = self._quantiles_around(predictions, matrix, central_levels(coverage), n_jobs).T
        return np.column_stack([np.minimum(low, predictions), np.maximum(high, predictions)])

    def quantiles(self, matrix: Any, levels: Any, n_jobs: int | None = 1) -> Array:
        return self._quantiles_around(self.predict_encoded(matrix, n_jobs), matrix, levels, n_jobs)

    def _quantiles_around(self, predictions: Array, matrix: Any, levels: Any, n_jobs: int | None) -> Array:
        if self.spread is None:
            raise InputError("only a refined forest that predicts a number gives intervals and quantiles")
        return self.spread.quantiles(matrix, predictions, levels, self.output.link == "exp", count_threads(n_jobs))

    def apply(self, X: Any, n_jobs: int | None = 1) -> Array:
        """Find each row's leaf in each tree, numbered as in an estimator's `tree_` and in pictures."""
        return self.apply_encoded(self.encode(X), n_jobs)

    def apply_encoded(self, matrix: Any, n_jobs: int | None = 1) -> Array:
        stored = self.predictor.leaves(matrix, count_threads(n_jobs))
        return np.asarray(self.trees.preorder[stored + self.trees.node_starts[:-1]], np.intp)

    def feature_importances(self) -> Array:
        """Each input column's share of the loss that the splits remove. Only trees that vote count alike."""
        return self._importances.copy()

    @cached_property
    def _importances(self) -> Array:
        shares = sum(self.tree(index).compute_feature_importances(self.is_vote) for index in range(len(self.trees)))
        return self.schema.by_input(np.asarray(shares / (np.sum(shares) or 1)))


def choose_classes(scores: Array, positive: int | None, threshold: float | None) -> Array:
    """Each row's likeliest class, the first of a tie; or the positive one where its score is above the threshold."""
    if threshold is not None and positive is not None:
        return np.where(scores[:, positive] > threshold, positive, 1 - positive)
    if scores.shape[1] == 2:  # NumPy's argmax is slow along so short an axis
        return (scores[:, 1] > scores[:, 0]).astype(np.intp)
    return np.asarray(scores.argmax(axis=1))


def hazard_of(model: Model) -> BaselineHazard:
    if model.hazard is None:
        raise InputError(f"a horizon is for a model of the time to an event, and this one is for {model.task}")
    return model.hazard


def as_model(fitted: Any) -> Model:
    """The model of a fitted estimator, or a model itself."""
    if isinstance(fitted, Model):
        return fitted
    if not hasattr(type(fitted), "model_"):
        raise TypeError(f"expected a weald tree or forest, not {type(fitted).__module__}.{type(fitted).__name__}")
    model: Model = fitted.model_
    return model

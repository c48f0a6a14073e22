"""Fit any learner on a `Dataset`, and get back a function that scores frames in the target's own terms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.encoding import learn_schema
from weald.data.text import TextScore
from weald.errors import InputError
from weald.evaluation.baseline.options import Options
from weald.evaluation.columns import some_rows
from weald.evaluation.dataset import Dataset
from weald.evaluation.scores.survival import kaplan_meier_scores, model_scores
from weald.evaluation.target import TargetColumn
from weald.evaluation.timing import with_timing
from weald.heap import release_freed_memory
from weald.learners import SURVIVAL_LEARNERS, Learner
from weald.model.editing import route_missing_as
from weald.model.model import Model
from weald.threads import count_threads
from weald.training.data import TrainingData
from weald.training.logarithm import with_log_target
from weald.training.request import Learned, Request
from weald.training.text.columns import kinds_of, with_text_columns

# A learner's own settings, and two that any takes: "sample", the most rows to learn from, and "negative_weight".
Settings = dict[str, Any]


@dataclass(frozen=True)
class Fitted:
    score: Callable[[pl.DataFrame], Array]  # a column for each of the target's classes, or the predicted number
    model: Model | None = None
    seen: Array | None = None  # which of the target's classes the model knows
    out_of_bag: Array | None = None
    shortfall: str | None = None  # why the model should not be relied on
    score_followed: Callable[[Dataset], Array] | None = None  # a survival model's scores, which need the rows' entry

    def score_rows(self, rows: Dataset) -> Array:
        return self.score_followed(rows) if self.score_followed else self.score(rows.features)


def fit_learner(learner: Learner, rows: Dataset, settings: Settings, options: Options, **requested: Any) -> Fitted:
    """Fit a learner on these rows. `requested` are further fields of its `Request`."""
    if rows.target.timing:
        learner = SURVIVAL_LEARNERS[learner.name]
        if not rows.target.values.any():  # as in a fold of a table with one event
            return fit_dummy(rows)
    if len(rows) < 2 and learner.checks_itself and not learner.needs_budget:
        return fit_dummy(rows)
    settings = dict(settings)
    if len(rows) > (most_rows := settings.pop("sample", len(rows))):
        rows = rows.take(np.sort(some_rows(len(rows), most_rows, options.seed)))
    medians = _medians(rows.features) if options.impute else {}
    data = _training_data(rows, medians, settings.pop("negative_weight", 1), options.log_target)
    request = Request(
        seed=options.seed,
        n_threads=count_threads(options.n_jobs),
        log_target=options.log_target,
        max_fpr=options.max_fpr,
        positive=rows.target.positive,
        **requested,
    )
    release_freed_memory(data.matrix.size)
    try:
        learned = learner.learn(data, settings, request)
    except InputError as error:
        if not learner.needs_budget:
            raise
        return _never_alerting(rows.target, why=str(error))  # as for a fold of one class
    release_freed_memory(data.matrix.size)
    learned = replace(learned, model=_with_missing_as(learned.model, medians))
    return _in_targets_terms(learned, rows.target, options.n_jobs)


def encoded_as_trained(model: Model, rows: Dataset, options: Options) -> Array:
    """Encode rows. Where they gave a text its points, they get the scores that training saw, which are out of fold."""
    matrix: Array = model.encode(rows.features)
    if scores := {recipe: j for j, (_, recipe) in model.schema.derived.items() if isinstance(recipe, TextScore)}:
        data = _training_data(rows, _medians(rows.features) if options.impute else {}, 1, options.log_target)
        for j, (_, recipe) in data.schema.derived.items():
            if isinstance(recipe, TextScore) and recipe in scores:
                matrix[:, scores[recipe]] = data.matrix[:, j]
    return matrix


def fit_dummy(rows: Dataset) -> Fitted:
    if timing := rows.target.timing:
        return Fitted(
            lambda frame: np.zeros(frame.height),
            score_followed=lambda new: kaplan_meier_scores(timing.follow_up, new.target.timed),
        )
    scores = rows.target.task.dummy(rows.target.values, len(rows.target.classes))
    return Fitted(lambda frame: np.repeat(scores[None], frame.height, axis=0))


def widen(scores: Array, seen: Array, target: TargetColumn) -> Array:
    """Give a column of zeros to each class that was too rare to be among the training rows."""
    if len(seen) == len(target.names):
        return scores
    wide = np.zeros((len(scores), len(target.names)))
    wide[:, seen] = scores
    return wide


def _training_data(rows: Dataset, medians: dict[str, float], negative_weight: float, log_target: bool) -> TrainingData:
    filled = [rows.features[column].cast(pl.Float64).fill_null(median) for column, median in medians.items()]
    features = rows.features.with_columns(filled)
    texts = {name: use for name, use in rows.texts.items() if name in features}
    schema, matrix = learn_schema(
        features, orders=rows.orders, calendar=True, sources_only=rows.calendar_only, kinds=kinds_of(texts)
    )
    target = rows.target
    weights = None if negative_weight == 1 else np.where(target.is_negative, negative_weight, 1.0)
    groups = rows.groups_or_periods()
    has_groups = np.bincount(groups).max() > 1
    name = target.name if target.task.has_target else None
    data = TrainingData(schema, matrix, target.for_training(), None, name, groups if has_groups else None)
    learned = with_log_target(data).target if log_target else data.target
    if learned.classes:  # a score is named after its class, which the learners know only by its number
        learned = replace(learned, classes=(target.classes[learned.classes[0]],))
    return replace(
        with_text_columns(data, features, texts, learned, target.positive, rows.text_memory), weights=weights
    )


def _medians(features: pl.DataFrame) -> dict[str, float]:
    medians = features.select(pl.selectors.numeric().cast(pl.Float64).median())
    return {column.name: column[0] for column in medians if column.is_finite().fill_null(False)[0]}


def _with_missing_as(model: Model, medians: dict[str, float]) -> Model:
    """The model with its imputation built in: a missing value goes where its column's median does."""
    if not medians:
        return model
    stand_ins = [medians.get(column.name, np.nan) for column in model.schema.columns]
    spread = model.spread and replace(model.spread, trees=route_missing_as(model.spread.trees, stand_ins))
    return replace(model, trees=route_missing_as(model.trees, stand_ins), spread=spread)


def _in_targets_terms(learned: Learned, target: TargetColumn, n_jobs: int) -> Fitted:
    model = learned.model
    out_of_bag = learned.out_of_bag
    if target.timing:
        timed = with_timing(model, target.timing)
        return Fitted(
            partial(timed.predict, n_jobs=n_jobs),
            timed,
            score_followed=lambda new: model_scores(timed, timed.encode(new.features), new.target.timed, n_jobs),
        )
    if not target.task.has_target:
        return Fitted(lambda frame: model.scores(model.encode(frame), n_jobs), model)
    if not target.task.has_classes:
        return Fitted(
            partial(model.predict, n_jobs=n_jobs), model, None, None if out_of_bag is None else out_of_bag[:, 0]
        )
    seen = model.classes
    positive = target.positive if len(seen) == 2 else None
    labelled = replace(model, classes_by_output=(target.classes[seen],), positive=positive, merge=target.merge)

    def score(frame: pl.DataFrame) -> Array:
        return widen(labelled.predict_proba(frame, n_jobs), seen, target)

    if out_of_bag is not None:
        out_of_bag = widen(out_of_bag, seen, target)
    return Fitted(score, labelled, seen, out_of_bag, learned.shortfall)


def _never_alerting(target: TargetColumn, why: str) -> Fitted:
    scores = (np.arange(2) != target.positive).astype(float)
    return Fitted(lambda frame: np.tile(scores, (frame.height, 1)), shortfall=why)

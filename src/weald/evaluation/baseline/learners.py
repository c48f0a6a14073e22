"""The models of a baseline, each a record in `LEARNERS`: rows and settings in, a scoring function out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.encoding import learn_schema
from weald.data.targets import class_target, numeric_target
from weald.errors import InputError
from weald.evaluation.baseline import references
from weald.evaluation.baseline.candidates import Settings, for_forest, for_refined, for_tree
from weald.evaluation.baseline.design import Dataset
from weald.evaluation.baseline.options import Options
from weald.evaluation.columns import some_rows
from weald.evaluation.target import TargetColumn
from weald.heap import release_freed_memory
from weald.model.editing import route_missing_as
from weald.model.model import Model, ModelKind
from weald.threads import count_threads
from weald.training.data import TrainingData
from weald.training.fit import fit_model
from weald.training.logarithm import exponentiated, with_log_target
from weald.training.parameters import usual_parameters
from weald.training.refined.fit import fit_refined
from weald.training.rules.fit import fit_rules

MOST_REFINED_CLASSES = 50  # its time and memory grow with the classes


@dataclass(frozen=True)
class FittedLearner:
    score: Callable[[pl.DataFrame], Array]  # a column for each of the target's classes, or the predicted number
    model: Model | None = None
    seen: Array | None = None  # which of the target's classes the model knows
    out_of_bag: Array | None = None
    shortfall: str | None = None  # why rules should not be relied on


@dataclass(frozen=True)
class Learner:
    name: str
    title: str  # in a sentence, after "the"
    fit: Callable[[Dataset, Settings, Options], FittedLearner]
    candidates: Callable[[Dataset, Options], list[Settings]] = lambda *_: [{}]
    is_wanted: Callable[[Options], bool] = lambda _: True
    is_saved: bool = False  # it fits a `Model`, which gets a file
    has_scores: bool = True  # on which a threshold can be set
    is_stable: bool = False  # it changes little when it is fitted again
    has_out_of_bag: bool = False  # it takes the setting `oob_score`


def _fit_trees(rows: Dataset, settings: Settings, options: Options, *, kind: ModelKind) -> FittedLearner:
    settings = dict(settings)
    data = _prepared(rows, options)
    if (weight := settings.pop("negative_weight", 1)) != 1:
        data = replace(data, weights=np.where(rows.target.values == rows.target.positive, 1.0, weight))
    parameters = usual_parameters(rows.target.task, kind, **settings)
    n_threads = count_threads(options.n_jobs)
    fit = fit_model(with_log_target(data) if options.log_target else data, parameters, options.seed, n_threads)
    if not options.log_target:
        return _finished(fit.model, rows, options, fit.out_of_bag)
    out_of_bag = None if fit.out_of_bag is None else np.exp(fit.out_of_bag)
    return _finished(exponentiated(fit.model), rows, options, out_of_bag)


def _fit_refined(rows: Dataset, settings: Settings, options: Options) -> FittedLearner:
    if len(rows) < 2:
        return _fit_dummy(rows)
    if len(rows) > settings.get("sample", len(rows)):
        rows = rows.take(np.sort(some_rows(len(rows), settings["sample"], options.seed)))
    units = rows.units()
    groups = units if np.bincount(units).max() > 1 else None
    n_threads = count_threads(options.n_jobs)
    model = fit_refined(_prepared(rows, options), options.seed, n_threads, groups, log_target=options.log_target)
    return _finished(model, rows, options)


def _fit_rules(rows: Dataset, settings: Settings, options: Options) -> FittedLearner:
    """Rows that rules cannot be learned from, such as a fold of one class, give a list that never alerts."""
    positive, n_threads = rows.target.positive, count_threads(options.n_jobs)
    assert options.max_fpr is not None and positive is not None
    try:
        data = _prepared(rows, options)
        fit = fit_rules(data, options.max_fpr, positive, options.seed, n_threads, rows.groups, **settings)
    except InputError as error:
        return FittedLearner(lambda frame: np.eye(2)[[1 - positive] * frame.height], shortfall=str(error))
    return replace(_finished(fit.model, rows, options), shortfall=fit.shortfall)


def _prepared(rows: Dataset, options: Options) -> TrainingData:
    medians = _medians(rows.features) if options.impute else {}
    filled = (rows.features[column].cast(pl.Float64).fill_null(median) for column, median in medians.items())
    data = training_data(replace(rows, features=rows.features.with_columns(filled)), rows.target.values)
    release_freed_memory(data.matrix.size)
    return data


def _finished(model: Model, rows: Dataset, options: Options, out_of_bag: Array | None = None) -> FittedLearner:
    """With the target's own labels, and needing no imputer."""
    target = rows.target
    release_freed_memory(len(rows) * rows.features.width)
    if options.impute and (medians := _medians(rows.features)):
        stand_ins = [medians.get(column.name, np.nan) for column in model.schema.columns]
        spread = model.spread and replace(model.spread, trees=route_missing_as(model.spread.trees, stand_ins))
        model = replace(model, trees=route_missing_as(model.trees, stand_ins), spread=spread)
    if target.task == "regression":
        out_of_bag = None if out_of_bag is None else out_of_bag[:, 0]
        return FittedLearner(partial(model.predict, n_jobs=options.n_jobs), model, None, out_of_bag)
    seen = model.classes
    positive = target.positive if len(seen) == 2 else None
    model = replace(model, classes_by_output=(target.classes[seen],), positive=positive, merge=target.merge)

    def score(frame: pl.DataFrame) -> Array:
        return widen(model.predict_proba(frame, options.n_jobs), seen, target)

    return FittedLearner(score, model, seen, None if out_of_bag is None else widen(out_of_bag, seen, target))


def training_data(rows: Dataset, y: Array, weights: Array | None = None) -> TrainingData:
    """`y` is the target's values or its labels."""
    encoded = (numeric_target if rows.target.task == "regression" else class_target)(y[:, None])
    schema, matrix = learn_schema(rows.features, orders=rows.orders, calendar=True)
    if unused := [j for j, name in enumerate(schema.names) if name in rows.calendar_only]:
        matrix[:, unused] = 0  # no tree splits on a constant
    return TrainingData(schema, matrix, encoded, weights, rows.target.name, rows.groups)


def widen(scores: Array, seen: Array, target: TargetColumn) -> Array:
    """Give a column of zeros to each class that was too rare to be among the training rows."""
    if len(seen) == len(target.names):
        return scores
    wide = np.zeros((len(scores), len(target.names)))
    wide[:, seen] = scores
    return wide


def _fit_dummy(rows: Dataset, *_: object) -> FittedLearner:
    target = rows.target
    if target.task == "regression":
        return FittedLearner(lambda frame: np.full(frame.height, target.values.mean()))
    shares = np.bincount(target.values, minlength=len(target.names)) / len(rows)
    return FittedLearner(lambda frame: np.tile(shares, (frame.height, 1)))


def _fit_linear(rows: Dataset, _: Settings, options: Options) -> FittedLearner:
    targets = rows.target.values
    if np.ptp(targets) == 0:
        return _fit_dummy(rows)
    if rows.target.task == "classification":
        return _with_all_classes(references.fit_logistic(rows), rows.target)
    if not options.log_target:
        return FittedLearner(references.fit_ridge(rows, targets))
    logarithms = np.log(targets)
    score = references.fit_ridge(rows, logarithms)
    return FittedLearner(lambda frame: np.exp(score(frame).clip(logarithms.min(), logarithms.max())))


def _fit_perceptron(rows: Dataset, _: Settings, options: Options) -> FittedLearner:
    if np.ptp(rows.target.values) == 0:
        return _fit_dummy(rows)
    return _with_all_classes(references.fit_perceptron(rows, options.seed), rows.target)


def _with_all_classes(score: references.Scorer, target: TargetColumn) -> FittedLearner:
    seen = np.unique(target.values)
    return FittedLearner(lambda frame: widen(score(frame), seen, target))


def _medians(features: pl.DataFrame) -> dict[str, float]:
    medians = features.select(pl.selectors.numeric().cast(pl.Float64).median())
    return {column.name: column[0] for column in medians if column.is_finite().fill_null(False)[0]}


DUMMY = Learner("dummy", "dummy", _fit_dummy)
TREE = Learner("tree", "tree", partial(_fit_trees, kind="tree"), for_tree, is_saved=True)
RULES = Learner(
    "rules", "rule list", _fit_rules, is_wanted=lambda options: bool(options.max_fpr), is_saved=True, has_scores=False
)
FOREST = Learner(
    "forest",
    "forest",
    partial(_fit_trees, kind="forest"),
    for_forest,
    is_saved=True,
    is_stable=True,
    has_out_of_bag=True,
)
REFINED = Learner("refined", "refined forest", _fit_refined, for_refined, is_saved=True, is_stable=True)
LINEAR = Learner(
    "linear", "linear model", _fit_linear, is_wanted=lambda options: "linear" in options.references, is_stable=True
)
PERCEPTRON = Learner(
    "perceptron", "perceptron", _fit_perceptron, is_wanted=lambda options: "perceptron" in options.references
)
LEARNERS = {one.name: one for one in (DUMMY, TREE, RULES, FOREST, REFINED, LINEAR, PERCEPTRON)}

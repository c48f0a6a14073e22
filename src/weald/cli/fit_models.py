"""How weald fit trains each kind of model. A budget's threshold is chosen as the baseline chooses it."""

from dataclasses import replace

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.cli.terminal import notice
from weald.data.targets import Target
from weald.errors import InputError
from weald.evaluation.baseline.candidates import Settings, for_alerting_tree
from weald.evaluation.baseline.design import Dataset
from weald.evaluation.baseline.learners import LEARNERS, FittedLearner, Learner, training_data
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.selection import OutOfFold, select_and_fit
from weald.evaluation.scores.thresholds import negatives_needed
from weald.evaluation.target import TargetColumn
from weald.model.model import Model, ModelKind
from weald.progress import GROWING_TREES, progress
from weald.threads import count_threads
from weald.training import isolation
from weald.training.backends import count_workers
from weald.training.fit import draw_seeds, fit_model
from weald.training.logarithm import exponentiated, with_log_target
from weald.training.parameters import usual_parameters
from weald.wording import counted

_ODD_SHARE = 0.01  # with no budget; the paper's threshold of 0.5 flags a third of some tables


def no_target(table: pl.DataFrame) -> TargetColumn:
    """One that no column gives away, so that the audit finds ids only."""
    return TargetColumn("", np.ones(table.height, bool), np.zeros(table.height, np.intp), np.array(["ordinary"]))


def train(kind: ModelKind, rows: Dataset, settings: Settings, options: Options, is_shared: bool) -> Model:
    """`is_shared` grows a forest's trees on the cluster."""
    if kind == "forest" and options.max_fpr is None:
        return _grow_forest(rows, settings, options, count_workers(options.n_jobs) if is_shared else 0)
    choices = [settings]
    if options.max_fpr is not None and kind in ("tree", "forest") and "min_samples_leaf" not in settings:
        # With small leaves, too many negatives may share the top score for a budget to be kept.
        tried = for_alerting_tree(rows) if kind == "tree" else [{"min_samples_leaf": size} for size in (1, 10)]
        choices = [settings | own for own in tried]
    if kind == "isolation":
        rows = replace(rows, target=replace(rows.target, classes=np.array(["ordinary", "odd"]), positive=1))
    learner = replace(_ISOLATION if kind == "isolation" else LEARNERS[kind], candidates=lambda *_: choices)
    with progress(f"Fitting the {learner.title}"):
        selected = select_and_fit(learner, rows, options)
    if selected.fitted.shortfall:
        raise InputError(selected.fitted.shortfall)
    model = selected.fitted.model
    if model is None:
        raise InputError(f"there are too few rows to fit the {learner.title}")
    if selected.threshold is None:
        return _flagging_the_oddest(model, rows, options) if kind == "isolation" else model
    assert selected.out_of_fold is not None
    _check_budget(learner, selected.out_of_fold, selected.threshold, rows.target, options)
    return replace(model, threshold=selected.threshold)


def _grow_forest(rows: Dataset, settings: Settings, options: Options, n_workers: int) -> Model:
    data, n_threads = training_data(rows, rows.target.labels), count_threads(options.n_jobs)
    parameters = usual_parameters(rows.target.task, "forest", **settings)
    if options.log_target:
        data = with_log_target(data)
    with progress(GROWING_TREES, parameters.n_estimators) as advance:
        model = fit_model(data, parameters, options.seed, n_threads, n_workers=n_workers, on_progress=advance).model
    return exponentiated(model) if options.log_target else model


def _check_budget(learner: Learner, unseen: OutOfFold, level: float, target: TargetColumn, options: Options) -> None:
    """Refuse a threshold that shows nothing or catches nothing, and say what any other rests on."""
    assert options.max_fpr is not None
    budget, is_positive = f"{100 * options.max_fpr:.3g}%", unseen.truth == target.positive
    alerts, noun = unseen.scores[:, target.positive] > level, "negative" if target.name else "row"
    if (n_distinct := len(np.unique(unseen.groups[~is_positive]))) < (needed := negatives_needed(options.max_fpr)):
        raise InputError(
            f"a budget of {budget} takes at least {needed:,} {noun}s that the {learner.title} did not see, and there "
            f"are {n_distinct:,}, with duplicates and groups counted once; add rows or raise --max-fpr"
        )
    caught, alarms = int(alerts[is_positive].sum()), int(alerts[~is_positive].sum())
    if target.name and not caught:
        raise InputError(f"within {budget}, the {learner.title} catches nothing; raise --max-fpr or try --model rules")
    catch = f"{caught:,} of {counted(int(is_positive.sum()), 'positive')} and " * bool(target.name)
    if not learner.is_stable:
        notice("Half of the rows grew the tree and the rest set its threshold, which would not fit another tree.")
    notice(
        f"Scored as new rows, {catch}{alarms:,} of {counted(int((~is_positive).sum()), noun)} "
        f"are above the threshold. It is set to keep within {budget} on rows like these, about 95 times in 100."
    )


def _fit_isolation(rows: Dataset, settings: Settings, options: Options) -> FittedLearner:
    stand_in = Target(isolation.stand_in_target(len(rows))[:, None])
    data = replace(training_data(rows, rows.target.values), target=stand_in, target_name=None)
    n_trees, n_threads = settings.get("n_estimators", 100), count_threads(options.n_jobs)
    parameters = isolation.isolation_parameters(n_trees, min(isolation.USUAL_ROWS, len(rows)))
    model = isolation.fit_isolation(data, parameters, draw_seeds(options.seed, n_trees), n_threads).model

    def score(frame: pl.DataFrame) -> Array:
        oddness = model.scores(model.encode(frame), n_threads)
        return np.hstack([1 - oddness, oddness])

    return FittedLearner(score, model)


def _flagging_the_oddest(model: Model, rows: Dataset, options: Options) -> Model:
    raw = model.raw_scores(model.encode(rows.features), options.n_jobs)
    model = replace(model, threshold=float(np.quantile(model.output.linked(raw), 1 - _ODD_SHARE, method="higher")))
    n_odd = int(np.sum(model.predictions_from_raw(raw) < 0))
    notice(f"It flags {n_odd:,} of these {len(raw):,} rows ({n_odd / len(raw):.1%}) as odd; --max-fpr sets a budget.")
    return model


_ISOLATION = Learner("isolation", "isolation forest", _fit_isolation, is_stable=True)

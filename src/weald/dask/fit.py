"""Grow a forest on partitions, in rounds that keep one group's sample on each worker.

Every task follows from the seed and the partitions alone, so Dask can redo those that a lost worker held, and
neither the number of workers nor the order in which they finish changes a bit of the model.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
from distributed import as_completed

from weald.arrays import Array
from weald.dask.client import current_client, list_workers, shared
from weald.dask.plan import Budget, SamplePlan, plan_samples
from weald.dask.sampling import Drawing, Piece
from weald.dask.survey import Survey, merge, survey_rows
from weald.data.schema import Column
from weald.data.targets import Target, check_counts, class_target, numeric_target
from weald.data.tasks import Task
from weald.errors import InputError
from weald.model.trees import Trees, join
from weald.progress import GROWING_TREES, progress
from weald.training.backends import Parcel, pack
from weald.training.bootstrap import bootstrap_size
from weald.training.data import TrainingData, with_class_weights
from weald.training.fit import Fit
from weald.training.forest import ForestRecipe, batches_of, forest_recipe
from weald.training.parameters import Parameters

_MERGED_AT_ONCE = 16

Rows = tuple[Any, Any]  # a partition's features, as a frame, and its targets


@dataclass(frozen=True)
class ForestRequest:
    """The forest that is wanted."""

    task: Task
    target: str | None
    parameters: Parameters
    seeds: Array
    categorical_features: Any = "from_dtype"
    derived: Sequence[Column] = ()  # the same columns in every partition


def fit_partitions(
    partitions: Sequence[Any], request: ForestRequest, budget: Budget, say: Callable[[str], Any], shows_progress: bool
) -> tuple[Fit, int]:
    """Fit on delayed `Rows`. Also returns how many rows they have."""
    client = current_client()
    parameters = request.parameters
    seeds = request.seeds
    survey, partitions = _survey(client, request, partitions)
    class_weights = _class_weights(parameters, survey)
    most_rows = budget.most_rows(list_workers(client).values(), len(survey.schema.columns), parameters.cuts_at_random)
    n_draws = _count_draws(parameters, survey, class_weights, most_rows)
    plan = plan_samples(survey.counts.sum(axis=0), class_weights, most_rows, n_draws)
    schema = survey.ordered_schema(class_weights)
    drawing = Drawing(schema, survey.task, survey.classes, plan, survey.counts, int(seeds[0]))
    groups = np.array_split(seeds, plan.count_groups(len(seeds), budget.groups))
    rows_per_tree = n_draws if parameters.bootstrap else plan.n_rows
    say(_describe(plan, len(groups), len(seeds), rows_per_tree, bool(parameters.bootstrap)))
    rounds = _Rounds(client, partitions, pack(_Task(parameters, drawing, n_draws)), plan.n_rows)
    with progress(GROWING_TREES, len(seeds), shows_progress) as advance:
        trees = join(rounds.grow(groups, advance))
    no_rows = TrainingData(schema, None, drawing.target(np.empty(0)), None, request.target)
    model = no_rows.model_of(trees, "forest", is_weighted=parameters.class_weight is not None)
    return Fit(model, seeds, [None] * len(seeds), rows_per_tree=rows_per_tree), survey.n_rows


def _survey(client: Any, request: ForestRequest, partitions: Sequence[Any]) -> tuple[Survey, list[Any]]:
    """The survey, and the partitions that have rows."""
    parcel = shared(pack(request))
    surveys = [dask.delayed(_survey_partition)(rows, parcel) for rows in partitions]
    are_filled = [dask.delayed(bool)(survey) for survey in surveys]
    while len(surveys) > 1:
        surveys = [
            dask.delayed(merge)(surveys[i : i + _MERGED_AT_ONCE]) for i in range(0, len(surveys), _MERGED_AT_ONCE)
        ]
    survey, *are_filled = client.compute([*surveys, *are_filled], sync=True)
    if survey is None:
        raise InputError("the table has no rows")
    return survey, [rows for rows, is_filled in zip(partitions, are_filled, strict=True) if is_filled]


def _survey_partition(rows: Rows, parcel: Parcel[ForestRequest]) -> Survey | None:
    features = rows[0]
    y = np.asarray(rows[1])[:, None]
    request = parcel.content
    if not len(y):
        return None
    target = class_target(y) if request.task.has_classes else numeric_target(y)
    if target.classes and y.dtype.kind == "f" and (y % 1).any():
        raise InputError("Unknown label type: continuous. For a quantity, fit a regressor")
    if request.parameters.criterion == "poisson":
        check_counts(target.values, in_forest=False)
    return survey_rows(features, target, request.categorical_features, request.derived)


def _class_weights(parameters: Parameters, survey: Survey) -> Array:
    """The weight of one row of each class."""
    totals = survey.counts.sum(axis=0).astype(np.float64)
    given = parameters.class_weight
    if not survey.task.has_classes or given is None or parameters.balances_draws:
        return np.ones(len(totals))
    each_class = Target(np.arange(len(totals))[:, None], (survey.classes,))
    return np.asarray(with_class_weights(totals, given, each_class, in_forest=True) / totals)


def _count_draws(parameters: Parameters, survey: Survey, class_weights: Array, most_rows: int) -> int:
    totals = survey.counts.sum(axis=0)
    if survey.n_rows > most_rows and (parameters.max_samples is None or not parameters.bootstrap):
        return most_rows
    n_draws = bootstrap_size(parameters.max_samples, int(totals[class_weights > 0].sum()), totals * class_weights)
    if min(n_draws, survey.n_rows) > most_rows:
        raise InputError(
            f"max_samples asks for {n_draws:,} rows a tree, but the budget holds {most_rows:,}; "
            "lower it, leave it out, or allow more memory"
        )
    return n_draws


def _describe(plan: SamplePlan, n_groups: int, n_trees: int, rows_per_tree: int, is_drawn: bool) -> str:
    total = int(plan.totals.sum())
    sees = f"Each of {n_trees:,} trees sees {rows_per_tree:,} rows"
    sees += ", drawn with replacement from" if is_drawn else ":"
    if plan.is_whole:
        return f"{sees} all {total:,}."
    return (
        f"{sees} its group's sample of {plan.n_rows:,}. "
        f"The {n_groups:,} samples hold {plan.count_reached(n_groups):,} of the table's {total:,} rows."
    )


@dataclass(frozen=True)
class _Task:
    """What workers need to turn partitions into a recipe."""

    parameters: Parameters
    drawing: Drawing
    n_draws: int

    def recipe(self, pieces: Sequence[Piece], n_threads: int) -> ForestRecipe:
        plan = self.drawing.plan
        parameters = self.parameters
        weights = None
        matrix = np.concatenate([rows for rows, _ in pieces])
        values = np.concatenate([targets for _, targets in pieces])
        target = self.drawing.target(values)
        if not plan.is_whole and parameters.bootstrap:
            parameters = replace(parameters, max_samples=self.n_draws)
        if not plan.is_whole and target.task.has_classes:
            amounts = plan.draws if parameters.bootstrap else plan.draws * plan.factors
            weights = (amounts / np.maximum(plan.quotas, 1))[values]
            if not parameters.balances_draws:
                parameters = replace(parameters, class_weight=None)  # the plan has applied it
        recipe = forest_recipe(TrainingData(self.drawing.schema, matrix, target, weights), parameters, n_threads, True)
        return recipe if (plan.factors == 1).all() else replace(recipe, class_factors=plan.factors)


def _draw(rows: Rows, task: Parcel[_Task], partition: int, groups: range) -> list[Piece]:
    return task.content.drawing.pieces(*rows, partition, groups)


def _pose(task: Parcel[_Task], pieces: list[Piece], n_threads: int) -> Parcel[ForestRecipe]:
    return pack(task.content.recipe(pieces, n_threads))


def _grow(recipe: Parcel[ForestRecipe], seeds: Array) -> Trees:
    return recipe.content.grow(seeds)


@dataclass(frozen=True)
class _Rounds:
    client: Any
    partitions: Sequence[Any]
    task: Parcel[_Task]
    n_rows: int  # of a sample

    def grow(self, groups: list[Array], advance: Callable[[int], Any]) -> Iterator[Trees]:
        """Grow all the trees in order. Each round reads the table once, for as many groups as there are workers."""
        first = 0
        while first < len(groups):
            workers = {address: worker["nthreads"] for address, worker in list_workers(self.client).items()}
            numbers = range(first, min(first + len(workers), len(groups)))
            yield from _collected(self._start_round(numbers, groups, workers), advance)
            first = numbers.stop

    def _start_round(self, numbers: range, groups: list[Array], workers: dict[str, int]) -> list[Any]:
        client = self.client
        task = shared(self.task)
        drawn = [dask.delayed(_draw)(rows, task, index, numbers) for index, rows in enumerate(self.partitions)]
        by_group = [own[place] for place in range(len(numbers)) for own in drawn]
        known, *pieces = client.compute([task, *by_group])
        batches = []
        for place, number in enumerate(numbers):
            crew = list(workers)[place :: len(numbers)]  # workers to spare take a copy of a sample and help
            own = pieces[place * len(drawn) : (place + 1) * len(drawn)]
            recipe = self._submit(crew[0], _pose, known, own, workers[crew[0]])
            n_threads = sum(workers[address] for address in crew)
            for turn, seeds in enumerate(batches_of(groups[number], self.n_rows, n_threads, is_remote=True)):
                batches.append(self._submit(crew[turn % len(crew)], _grow, recipe, seeds))
        return batches

    def _submit(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.client.submit(function, *arguments, workers=[worker], allow_other_workers=True, pure=False)


def _collected(batches: list[Any], advance: Callable[[int], Any]) -> Iterator[Trees]:
    """The batches' trees in order. Each is fetched as soon as it is grown, so that trees never fill a worker."""
    order = [batch.key for batch in reversed(batches)]
    grown = {}
    try:
        for batch in as_completed(batches):
            grown[batch.key] = batch.result()
            batch.release()
            advance(len(grown[batch.key]))
            while order and order[-1] in grown:
                yield grown.pop(order.pop())
    finally:
        for batch in batches:
            batch.release()

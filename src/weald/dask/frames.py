"""Fit on a Dask dataframe, and predict for one."""

import sys
from typing import TYPE_CHECKING, Any, TypeVar

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from weald.dask.client import shared
from weald.dask.fit import ForestRequest, fit_partitions
from weald.dask.plan import Budget
from weald.data.tasks import CLASSIFICATION, REGRESSION
from weald.errors import InputError
from weald.model.model import Model, as_model
from weald.training.backends import Parcel, pack

if TYPE_CHECKING:
    from weald.estimators.forest_base import Forest

AnyForest = TypeVar("AnyForest", bound="Forest")


def fit(
    forest: AnyForest,
    frame: Any,
    target: str,
    *,
    memory: int | str | None = None,
    rows_per_tree: int | None = None,
    groups: int | None = None,
    quiet: bool = False,
) -> AnyForest:
    """Fit a forest on a Dask dataframe, through the current Dask client.

    The trees are divided into groups, and each group grows on a sample from all partitions.

    Parameters
    ----------
    forest : estimator
        A random forest or extra trees, with the parameters to use.
    frame : dask.dataframe.DataFrame
        The training rows. Every column but the target is a feature.
    target : str
        The column to predict.
    memory : int, str or None, default=None
        What a sample and its trees may take on a worker, such as "8GB". None is 40% of what is spare.
    rows_per_tree : int or None, default=None
        The size of a sample, in place of `memory`.
    groups : int or None, default=None
        The most samples to draw. None is 8, or one for every 4 trees if that is more.
    quiet : bool, default=False
        Whether to leave out the line on standard error that says how many rows each tree saw.

    Returns
    -------
    estimator
        `forest`, fitted. Its `rows_per_tree_` is the number of rows that each tree saw.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import weald
    >>> from distributed import Client
    >>> frame = dd.from_dict({"size": range(40), "kind": [0] * 20 + [1] * 20}, npartitions=2)
    >>> with Client(processes=False, dashboard_address="127.0.0.1:0"):
    ...     forest = weald.dask.fit(weald.RandomForestClassifier(4), frame, "kind", quiet=True)
    >>> forest.rows_per_tree_
    40
    """
    _check_frame(frame)
    budget = Budget(memory, rows_per_tree, groups)
    names = list(frame.columns)
    if not np.isscalar(target):
        raise InputError(f"target is the name of one column of the frame, not a {type(target).__name__}")
    if names.count(target) != 1:
        raise InputError(f"the frame has {names.count(target) or 'no'} columns named {target!r}; it has {names[:12]}")
    if len(names) == 1:
        raise InputError(f"there is no column to learn {target!r} from")
    partitions = [dask.delayed(_split)(partition, target) for partition in frame.to_delayed()]
    request = _request(forest, target if isinstance(target, str) else None)

    def say(line: str) -> None:
        if not quiet:
            print(line, file=sys.stderr)

    forest.adopt(fit_partitions(partitions, request, budget, say, bool(forest.verbose))[0])
    return forest


def _request(forest: Any, target: str | None) -> ForestRequest:
    from sklearn.base import is_classifier  # which predicting does without

    from weald.estimators.forest_base import Forest
    from weald.estimators.parameters import parameters_of, seeds_of

    if not isinstance(forest, Forest):
        kind = f"{type(forest).__module__}.{type(forest).__name__}"
        raise InputError(f"weald.dask.fit takes one of weald's random forests or extra trees, not {kind}")
    if (parameters := parameters_of(forest)).oob_score:
        raise InputError("oob_score needs every row on one machine; score weald.dask.predict on held-out rows instead")
    if forest.text_features is not None:
        raise InputError("text_features needs every row on one machine; set it to None, or use the forest's own fit")
    if forest.warm_start and forest.__sklearn_is_fitted__():
        raise InputError("weald.dask.fit cannot add to a fitted forest; set warm_start=False to grow it anew")
    task = CLASSIFICATION if is_classifier(forest) else REGRESSION
    return ForestRequest(task, target, parameters, seeds_of(forest), forest.categorical_features)


def predict(model: Any, frame: Any) -> Any:
    """Predict the rows of a Dask dataframe, lazily.

    Parameters
    ----------
    model : fitted estimator or Model
        One of weald's estimators, or what `load` returns.
    frame : dask.dataframe.DataFrame
        The rows. Columns are matched by name.

    Returns
    -------
    dask.dataframe.Series
        `prediction`, with the index and the partitions of `frame`.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import weald
    >>> frame = dd.from_dict({"size": [1, 2, 7, 8], "kind": [0, 0, 1, 1]}, npartitions=2)
    >>> rows = frame.compute()
    >>> tree = weald.DecisionTreeClassifier().fit(rows[["size"]], rows["kind"])
    >>> weald.dask.predict(tree, frame).compute().tolist()
    [0, 0, 1, 1]
    """
    return _by_partition(_predictions, as_model(model), frame)


def predict_proba(model: Any, frame: Any) -> Any:
    """Predict each class's probability for the rows of a Dask dataframe, lazily.

    Parameters
    ----------
    model : fitted estimator or Model
        One of weald's estimators, or what `load` returns.
    frame : dask.dataframe.DataFrame
        The rows. Columns are matched by name.

    Returns
    -------
    dask.dataframe.DataFrame
        A column `p_<class>` for each class.

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> import weald
    >>> frame = dd.from_dict({"size": [1, 2, 7, 8], "kind": [0, 0, 1, 1]}, npartitions=2)
    >>> rows = frame.compute()
    >>> tree = weald.DecisionTreeClassifier().fit(rows[["size"]], rows["kind"])
    >>> list(weald.dask.predict_proba(tree, frame).columns)
    ['p_0', 'p_1']
    """
    if not as_model(model).task.has_classes:
        raise InputError("a regression model has no probabilities; use weald.dask.predict")
    return _by_partition(_probabilities, as_model(model), frame)


def _check_frame(frame: Any) -> None:
    if not isinstance(frame, dd.DataFrame):
        kind = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"
        raise InputError(f"expected a Dask dataframe, not {kind}; for a table in memory, use the model's own methods")


def _split(partition: Any, target: str) -> tuple[Any, Any]:
    if partition[target].isna().any():
        raise InputError(f"some rows have no {target!r}; leave them out with frame.dropna(subset=[{target!r}])")
    return partition.drop(columns=target), partition[target]


def _by_partition(function: Any, model: Model, frame: Any) -> Any:
    _check_frame(frame)
    if model.trees.n_outputs > 1:
        raise InputError("this model has several outputs; use frame.map_partitions with its own predict")
    if model.schema.is_named and set(model.schema.names) <= set(frame.columns):
        frame = frame[model.schema.names]  # so that no other column is read
    parcel = pack(model)
    meta = function(dd.utils.make_meta(frame), parcel)  # which also refuses a frame that lacks a column
    return frame.map_partitions(function, shared(parcel), meta=meta)


def _predictions(partition: Any, parcel: Parcel[Model]) -> Any:
    labels = parcel.content.predict(partition)
    dtype = pd.StringDtype() if labels.dtype.kind in "OU" else labels.dtype
    return pd.Series(labels, partition.index, dtype, name="prediction")


def _probabilities(partition: Any, parcel: Parcel[Model]) -> Any:
    model = parcel.content
    return pd.DataFrame(model.predict_proba(partition), partition.index, [f"p_{label}" for label in model.classes])

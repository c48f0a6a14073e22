"""Each library's tree or forest, with its settings matched to scikit-learn's defaults, on two threads."""

import logging
import math
import os
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

THREADS = 2
OURS, REFERENCE = "weald", "scikit-learn"
TREE_PEERS = (REFERENCE, "YDF")
FOREST_PEERS = (REFERENCE, "intelex", "pyfru", "YDF", "LightGBM", "XGBoost")
APPROXIMATE = "fastforest"  # samples rows and cuts, so it is shown apart and with its score
MODULES = {
    REFERENCE: "sklearn",
    "intelex": "sklearnex",
    "YDF": "ydf",
    "LightGBM": "lightgbm",
    "XGBoost": "xgboost",
    "pyfru": "pyfru",
    APPROXIMATE: "fastforest",
}
WITHOUT_MISSING = ("intelex", "pyfru", APPROXIMATE)  # the first would hand the work to scikit-learn; the others refuse


def installed(libraries: Iterable[str]) -> list[str]:
    """Says once which of them are not."""
    return [library for library in libraries if _is_installed(library)]


@cache
def _is_installed(library: str) -> bool:
    if not (is_found := find_spec(MODULES.get(library, library)) is not None):
        print(f"{library} is not installed, and is left out.\n", flush=True)
    return is_found


def build(library: str, kind: str, is_regression: bool, shape: tuple[int, int], parameters: dict[str, Any]) -> Any:
    """`kind` is a class name without its task, such as "RandomForest"."""
    name = kind + ("Regressor" if is_regression else "Classifier")
    n_rows, n_columns = shape
    is_forest = kind in ("RandomForest", "ExtraTrees")
    n_features = n_columns if is_regression or not is_forest else int(math.sqrt(n_columns))
    if library == OURS:
        import weald

        return getattr(weald, name)(**{"n_jobs": THREADS, "random_state": 0} | parameters)
    if library == REFERENCE and not is_forest:
        from sklearn import tree

        return getattr(tree, name)(random_state=0, **parameters)
    if library in (REFERENCE, "intelex"):
        ensemble = __import__("sklearn.ensemble" if library == REFERENCE else "sklearnex.ensemble", fromlist=[name])
        return getattr(ensemble, name)(n_jobs=THREADS, random_state=0, **parameters)
    if library == "YDF":
        return _Ydf(is_forest, is_regression, n_features, parameters)
    n_trees, share = parameters.get("n_estimators", 100), n_features / n_columns
    if library == "pyfru":
        return _Fru(name, is_regression, n_trees, n_features)
    if library == APPROXIMATE:
        import fastforest

        os.environ["RAYON_NUM_THREADS"] = str(THREADS)
        learner = fastforest.FastForest if is_regression else fastforest.FastForestClassifier
        return learner(n_trees=n_trees, seed=0, allow_new_missing=True)
    if library == "LightGBM":
        import lightgbm

        return (lightgbm.LGBMRegressor if is_regression else lightgbm.LGBMClassifier)(
            boosting_type="rf",
            n_estimators=n_trees,
            num_leaves=min(n_rows * 2 // 3, 131_072),
            min_child_samples=1,
            min_child_weight=0,
            subsample=0.632,
            subsample_freq=1,
            feature_fraction_bynode=share,
            histogram_pool_size=2048,  # megabytes; unbounded, it outgrows the memory on wide tables
            n_jobs=THREADS,
            verbose=-1,
        )
    import xgboost

    return (xgboost.XGBRFRegressor if is_regression else xgboost.XGBRFClassifier)(
        n_estimators=n_trees,
        max_depth=0,
        min_child_weight=1e-3,
        subsample=0.632,
        colsample_bynode=share,
        n_jobs=THREADS,
    )


class _Fru:
    """It reads only Arrow tables, and does not split a regression's nodes of four rows or fewer."""

    def __init__(self, name: str, is_regression: bool, n_trees: int, n_features: int) -> None:
        import pyfru

        self.is_regression = is_regression
        self.forest = getattr(pyfru, name)(n_trees, n_features, seed=0, threads=THREADS)

    def fit(self, X: Any, y: np.ndarray) -> None:
        import pyarrow as pa

        target = pa.chunked_array([y])
        self.forest.fit(X, target if self.is_regression else target.cast(pa.string()).dictionary_encode())

    def predict(self, X: Any) -> np.ndarray:
        answers = self.forest.predict(X)
        return answers if self.is_regression else answers.astype(int)


class _Ydf:
    def __init__(self, is_forest: bool, is_regression: bool, n_features: int, parameters: dict[str, Any]) -> None:
        import ydf

        ydf.verbose(0)
        logging.getLogger("absl").setLevel(logging.ERROR)
        self.is_regression = is_regression
        self.learner = ydf.RandomForestLearner(
            label="y",
            task=ydf.Task.REGRESSION if is_regression else ydf.Task.CLASSIFICATION,
            num_trees=parameters.get("n_estimators", 100) if is_forest else 1,
            bootstrap_training_dataset=is_forest,
            num_candidate_attributes=n_features,
            max_depth=parameters.get("max_depth", -2) + 1,  # it counts from 1, and -1 is no limit
            min_examples=1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=THREADS,
        )

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.model = self.learner.train({"X": X, "y": y})

    def predict(self, X: np.ndarray) -> np.ndarray:
        scores = self.model.predict({"X": X}, num_threads=THREADS)
        if self.is_regression:
            return scores
        return np.array(self.model.label_classes(), int)[
            scores.argmax(axis=1) if scores.ndim > 1 else (scores > 0.5) * 1
        ]

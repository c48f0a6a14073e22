"""Other libraries' most accurate models, as they come, on one thread. Each answers a `Split`'s test rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

COVERAGE = 0.9


@dataclass(frozen=True)
class Split:
    train: pl.DataFrame
    y: np.ndarray  # numbers, or classes from 0 up, all of which training has
    test: pl.DataFrame
    truth: np.ndarray
    is_regression: bool

    @property
    def text(self) -> list[str]:
        return [column.name for column in self.train if column.dtype == pl.String]

    def as_codes(self) -> tuple[np.ndarray, np.ndarray]:
        both = pl.concat([self.train, self.test]).with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64)
        return both[: len(self.y)].to_numpy(), both[len(self.y) :].to_numpy()

    def as_pandas(self, text_as: str) -> tuple[Any, Any]:
        both = pl.concat([self.train, self.test]).with_columns(pl.col(pl.String).fill_null("(blank)"))
        frame = both.cast({pl.Boolean: pl.Int8}).to_pandas().astype(dict.fromkeys(self.text, text_as))
        frame.columns = [f"x{j}" for j in range(both.width)]
        return frame[: len(self.y)], frame[len(self.y) :]

    def answers(self, model: Any, X: Any) -> np.ndarray:
        return np.asarray(model.predict(X) if self.is_regression else model.predict_proba(X))


def lightgbm_default(split: Split) -> np.ndarray:
    import lightgbm

    train, test = split.as_pandas("category")
    kind = lightgbm.LGBMRegressor if split.is_regression else lightgbm.LGBMClassifier
    return split.answers(kind(n_jobs=1, verbose=-1).fit(train, split.y), test)


def lightgbm_stopped(split: Split) -> np.ndarray:
    """Up to 2,000 rounds at a rate of 0.05: as many as did best on a fifth of the rows, then on all."""
    import lightgbm

    train, test = split.as_pandas("category")
    kind = lightgbm.LGBMRegressor if split.is_regression else lightgbm.LGBMClassifier
    held = np.arange(len(train)) % 5 == 0
    if not split.is_regression:
        held &= np.isin(split.y, split.y[~held])
    model = kind(n_estimators=2000, learning_rate=0.05, n_jobs=1, verbose=-1)
    stop = [lightgbm.early_stopping(50, verbose=False)]
    model.fit(train[~held], split.y[~held], eval_set=[(train[held], split.y[held])], callbacks=stop)
    return split.answers(model.set_params(n_estimators=model.best_iteration_).fit(train, split.y), test)


def catboost(split: Split) -> np.ndarray:
    """300 iterations, at its own choice of rate. With many classes, small categories are one-hot to save minutes."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    train, test = split.as_pandas("object")
    text = [name for name in train if train[name].dtype == object]
    kind = CatBoostRegressor if split.is_regression else CatBoostClassifier
    model = kind(iterations=300, thread_count=1, verbose=0, allow_writing_files=False, cat_features=text)
    if not split.is_regression and split.y.max() >= 10:
        model.set_params(one_hot_max_size=10)
    return split.answers(model.fit(train, split.y), test)


def ydf_boosted(split: Split) -> np.ndarray:
    import ydf

    ydf.verbose(0)
    train, test = split.as_pandas("object")
    task = ydf.Task.REGRESSION if split.is_regression else ydf.Task.CLASSIFICATION
    model = ydf.GradientBoostedTreesLearner(label="y", task=task, num_threads=1).train(train.assign(y=split.y))
    scores = model.predict(test, num_threads=1)
    if split.is_regression:
        return scores
    scores = scores if scores.ndim > 1 else np.stack([1 - scores, scores], axis=1)
    return scores[:, np.array(model.label_classes(), int).argsort()]


def fastforest(split: Split) -> np.ndarray:
    import fastforest

    train, test = split.as_pandas("category")
    model = (fastforest.FastForest if split.is_regression else fastforest.FastForestClassifier)(seed=0)
    model.fit(train.dropna(axis=1, how="all").fillna(medians := train.median(numeric_only=True)), split.y)
    return split.answers(model, test.fillna(medians))


def quantile_forest(split: Split) -> np.ndarray:
    """Rows by low and high."""
    from quantile_forest import RandomForestQuantileRegressor

    train, test = (np.nan_to_num(X, nan=-1e9) for X in split.as_codes())
    model = RandomForestQuantileRegressor(random_state=0).fit(train, split.y)
    return model.predict(test, quantiles=[(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])


RIVALS: dict[str, Callable[[Split], np.ndarray]] = {
    "LightGBM": lightgbm_default,
    "LightGBM, stopped early": lightgbm_stopped,
    "CatBoost": catboost,
    "YDF": ydf_boosted,
    "fastforest": fastforest,
}

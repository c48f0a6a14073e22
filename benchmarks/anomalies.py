"""The forests with no target, against scikit-learn and isotree; and what an isolation forest adds to a classifier."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl
from sklearn import ensemble
from sklearn.metrics import roc_auc_score

import weald
from benchmarks import peers
from benchmarks.datasets import PUBLIC, Continuous, Public
from benchmarks.measure import best_time, print_table, seconds, times

TABLES = [
    Public(name) for name in ("spambase", "letter", "nsl_kdd_20pct", "covertype_50k", "sensorless") if name in PUBLIC
]
BUDGET = 0.01  # of false alarms


def scores(library: str, X: np.ndarray, seed: int = 0) -> np.ndarray:
    """Fit, then score every row; higher is odder."""
    if library == "isotree":
        from isotree import IsolationForest

        as_in_the_paper = {"ndim": 1, "sample_size": 256, "ntrees": 100, "max_depth": 8, "missing_action": "fail"}
        return IsolationForest(**as_in_the_paper, nthreads=peers.THREADS, random_seed=seed).fit(X).predict(X)
    home = weald if library == peers.OURS else ensemble
    return -home.IsolationForest(n_jobs=peers.THREADS, random_state=seed).fit(X).score_samples(X)


def speeds(data: Any) -> list[str]:
    X = data.load().X
    own, theirs = (best_time(lambda one=one: scores(one, X), 0.3, 2) for one in (peers.OURS, peers.REFERENCE))
    isotree = times(best_time(lambda: scores("isotree", X), 0.3, 2) / own) if find_spec("isotree") else ""
    embedders = (home.RandomTreesEmbedding(n_jobs=peers.THREADS, random_state=0) for home in (weald, ensemble))
    embeds, they_embed = (best_time(lambda one=one: one.fit_transform(X), 0.3, 2) for one in embedders)
    return [data.name, seconds(own), times(theirs / own), isotree, seconds(embeds), times(they_embed / embeds)]


def aucs(data: Public) -> list[str]:
    """The commonest class, with one in fifty rows from the others; over ten seeds."""
    table = data.load()
    is_usual = table.y == np.bincount(table.y).argmax()
    usual = np.flatnonzero(is_usual)[:5000]
    rows = np.append(usual, np.flatnonzero(~is_usual)[: len(usual) // 49])
    runs = [
        [roc_auc_score(~is_usual[rows], scores(library, table.X[rows], seed)) for seed in range(10)]
        for library in (peers.OURS, peers.REFERENCE)
    ]
    return [data.name, *(f"{np.mean(run):.3f} ± {np.std(run, ddof=1):.3f}" for run in runs)]


def unseen_attacks() -> Iterator[list[str]]:
    """Each kind of attack in turn is kept out of training. This copy names no families, so a kind is a protocol and a
    connection flag. Thresholds come from a quarter of the rows, and false alarms are counted on another."""
    table = Public("nsl_kdd_20pct").load()
    X, is_attack, part = table.frame, table.y == 0, np.arange(len(table.y)) % 4
    kinds = X.select(pl.concat_str("protocol_type", "flag", separator=" ")).to_series().to_numpy()
    isolation = weald.IsolationForest(random_state=0).fit(X.filter((part < 2) & ~is_attack))
    oddness, rows = -isolation.score_samples(X), []

    def alerts(score: np.ndarray, budget: float) -> np.ndarray:
        return score > np.quantile(score[(part == 2) & ~is_attack], 1 - budget, method="higher")

    for kind, count in zip(*np.unique(kinds[is_attack], return_counts=True), strict=True):
        if count < 100:
            continue
        is_unseen = is_attack & (kinds == kind)
        seen = (part < 2) & ~is_unseen
        forest = weald.RandomForestClassifier(n_jobs=peers.THREADS, random_state=0).fit(X.filter(seen), is_attack[seen])
        votes = forest.predict_proba(X)[:, 1]
        ways = alerts(votes, BUDGET), alerts(oddness, BUDGET), alerts(votes, BUDGET / 2) | alerts(oddness, BUDGET / 2)
        rows.append([[way[among].mean() for way in ways] for among in (is_unseen, (part == 3) & ~is_attack)])
        yield [f"{kind}, {count:,} rows", *(f"{share:.0%}" for share in rows[-1][0])]
    caught, false_alarms = np.mean(rows, axis=0)
    yield ["**Mean**", *(f"{share:.0%}" for share in caught)]
    yield ["False alarms", *(f"{share:.1%}" for share in false_alarms)]


def main() -> None:
    headings = ["Table", "Isolation: fit and score", "vs scikit-learn", "vs isotree", "Embedding", "vs scikit-learn"]
    print_table(headings, map(speeds, [*TABLES, Continuous(80_000, 10)]))
    print_table(["AUC", peers.OURS, peers.REFERENCE], map(aucs, TABLES))
    if "nsl_kdd_20pct" in PUBLIC:
        print_table(["Unseen kind caught", "Forest", "Isolation forest", "Both"], unseen_attacks())

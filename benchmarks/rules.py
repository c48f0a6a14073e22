"""Rule lists within a budget of false positives: beside the baseline's tree, other rule learners, and a forest's time.

`python -m benchmarks.rules speed` prints only the times, within a minute. The parts headline, tree and peers take
up to two minutes each.
"""

import signal
import sys
import warnings
from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier

import weald
from benchmarks.datasets import DATA, PUBLIC, Continuous
from benchmarks.measure import best_time, mean_ratio, print_table, seconds, times
from weald.evaluation.baseline.contenders import TREE
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.selection import select_and_fit
from weald.evaluation.dataset import Dataset
from weald.evaluation.grouping import relations_of
from weald.evaluation.target import prepare_target

BUDGETS, SEEDS, MOST_ROWS = (0.01, 0.05), 3, 50_000
PEER_ROWS, PEER_SECONDS = 3_000, 8  # of training, and of processor time for one fit
QUALITY = ["adult", "bank", "churn", "clamp", "flights", "german", "kc1", "spambase"]
BENCH = ["adult", "bank_marketing", "flights_1m", "nsl_kdd_20pct"]  # its spambase is the same as the other
TABLES = [f"quality/{name}" for name in QUALITY] + [f"bench/{name}" for name in BENCH] if PUBLIC else ["generated"]


@cache
def load(name: str) -> pl.DataFrame:
    """With a `target` of 1 for the positives."""
    if name == "generated":
        made = Continuous(10_000, 10).load()
        return pl.DataFrame(made.X).with_columns(target=made.y)
    if name == "ClaMP":
        table = pl.read_csv(DATA / "malware/ClaMP_Raw-5184.csv").rename({"class": "target"})
        return table.drop(column.name for column in table if column.null_count() == len(table))
    table = pl.read_parquet(DATA / f"{name}.parquet")
    positive = "attack" if "nsl_kdd" in name else table["target"].max()
    table = table.with_columns((pl.col("target") == positive).cast(pl.Int64))
    return table.sample(min(len(table), MOST_ROWS), shuffle=True, seed=0)


def split(name: str, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A fifth is held out, and copies of a row stay on one side."""
    table = load(name)
    copies = table.with_row_index().select(pl.col("index").min().over(table.drop("target").columns)).to_series()
    is_held = (np.random.default_rng(seed).random(len(table)) < 0.2)[copies.to_numpy()]
    return table.filter(~is_held), table.filter(is_held)


def rates(alerts: np.ndarray, test: pl.DataFrame) -> tuple[float, float]:
    """Recall and the false-positive rate."""
    is_positive = test["target"].to_numpy() == 1
    return float(alerts[is_positive].mean()), float(alerts[~is_positive].mean())


def rules(train: pl.DataFrame, test: pl.DataFrame, budget: float, seed: int) -> tuple[float, float]:
    fitted = weald.RuleListClassifier(budget, random_state=seed).fit(train.drop("target"), train["target"])
    return rates(fitted.predict(test.drop("target")), test)


def tree(train: pl.DataFrame, test: pl.DataFrame, budget: float, seed: int) -> tuple[float, float]:
    """The baseline's, without the rest of its run."""
    features = train.drop("target")
    rows = Dataset(features, prepare_target(train["target"]), relations_of(features).alike, None)
    model = select_and_fit(TREE, rows, Options(max_fpr=budget, seed=seed)).fitted.model
    return rates(model.predict(test), test)


def mean_rates(learner, name: str, budget: float, n_seeds: int = SEEDS) -> np.ndarray:
    return np.mean([learner(*split(name, seed), budget, seed) for seed in range(n_seeds)], axis=0)


def cell(pair) -> str:
    return f"{pair[0]:.1%} at {pair[1]:.2%}"


def with_means(budget: float, named: Iterator[tuple[str, list]]) -> Iterator[list[str]]:
    rows = []
    for name, row in named:
        rows.append(row)
        yield [name, *map(cell, row)]
    yield [f"**Mean at {budget:.0%}**", *(f"**{cell(pair)}**" for pair in np.mean(rows, axis=0))]


def headline() -> None:
    cases = [("ClaMP", 0.01), ("quality/clamp", 0.01), ("bench/nsl_kdd_20pct", 0.001)] if PUBLIC else []
    rows = ([name, f"{budget:.1%}", cell(mean_rates(rules, name, budget, 20))] for name, budget in cases)
    print_table(["Mean of 20 splits", "Budget", "Rules"], rows)


def beside_tree() -> None:
    for budget in BUDGETS:
        rows = ((name, [mean_rates(learner, name, budget) for learner in (rules, tree)]) for name in TABLES)
        print_table([f"Budget {budget:.0%}", "Rules", "Tree"], with_means(budget, rows))


def peers() -> dict:
    import imodels
    import wittgenstein

    return {
        "FIGS": partial(imodels.FIGSClassifier, max_rules=24),
        "Skope-rules": partial(imodels.SkopeRulesClassifier, max_depth=6, random_state=0),
        "Greedy list": partial(imodels.GreedyRuleListClassifier, max_depth=8),
        "RIPPER": partial(wittgenstein.RIPPER, max_rules=8, max_rule_conds=6, random_state=0),
    }


def _give_up(*_) -> None:
    raise TimeoutError


def peer_rates(make, train: pl.DataFrame, test: pl.DataFrame) -> list | None:
    """It learns from three quarters of the rows. The rest set its threshold for each budget. None if time ran out."""
    both = pl.concat([train, test]).drop("target")
    both = both.to_dummies(pl.selectors.string()).cast(pl.Float64).fill_null(-1)
    X, y, cut = both.to_numpy(), train["target"].to_numpy(), len(train) * 3 // 4
    signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, PEER_SECONDS)
    try:
        (peer := make()).fit(X[:cut], y[:cut])
        scores = np.asarray(peer.predict_proba(X[cut:]))[:, 1]
    except TimeoutError:
        return None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    negatives = np.sort(scores[: len(y) - cut][y[cut:] == 0])[::-1]
    return [rates(scores[len(y) - cut :] > negatives[int(budget * len(negatives))], test) for budget in BUDGETS]


def beside_peers() -> None:
    """On one split of each table. The bench tables are left out: cut to `PEER_ROWS`, most repeat a quality table."""
    makers, found = peers(), {}
    for name in (name for name in TABLES if not name.startswith("bench") or "nsl_kdd" in name):
        train, test = split(name, 0)
        train = train.sample(min(len(train), PEER_ROWS), shuffle=True, seed=0)
        own = [rules(train, test, budget, 0) for budget in BUDGETS]
        for peer, make in makers.items():
            if theirs := peer_rates(make, train, test):
                found.setdefault(peer, []).append([pair for both in zip(theirs, own, strict=True) for pair in both])
    headings = [f"{whose} at {budget:.0%}" for budget in BUDGETS for whose in ("Its recall", "weald's")]
    rows = ([peer, str(len(runs)), *map(cell, np.mean(runs, axis=0))] for peer, runs in found.items())
    print_table(["Peer", "Tables finished in time", *headings], rows)


def speed() -> None:
    def rows() -> Iterator[list[str]]:
        ratios = []
        for name in ["ClaMP"] * bool(PUBLIC) + TABLES:
            train = split(name, 0)[0]
            X, y = train.drop("target"), train["target"].to_numpy()
            codes = X.with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64).to_numpy()
            ours = best_time(partial(weald.RuleListClassifier().fit, X, y), 0.3, 2)
            theirs = best_time(partial(RandomForestClassifier(random_state=0).fit, codes, y), 0.3)
            ratios.append(ours / theirs)
            yield [name, seconds(ours), seconds(theirs), times(ratios[-1])]
        yield ["**Mean**", "", "", mean_ratio(ratios)]

    weald.RuleListClassifier().fit(np.arange(600.0)[:, None], np.arange(600) > 300)  # compiled before the clock starts
    print_table(["One thread, at 1%", "Rules", "scikit-learn's forest", "Of the forest's"], rows())


PARTS = {"headline": headline, "tree": beside_tree, "peers": beside_peers, "speed": speed}


def main(parts: list[str] | None = None) -> None:
    warnings.simplefilter("ignore")
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main(sys.argv[1:])

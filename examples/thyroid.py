"""Train, prune and score the from-scratch tree on the course's Thyroid_data.csv."""

import argparse

import numpy as np
from sklearn.metrics import classification_report

import weald
from weald.errors import InputError
from weald.textbook import MyDecisionTree


def split_rows(y, seed=42):
    """Rows to train on, to prune on and to test on: 60%, 20% and 20% of each class, however rare."""
    shuffled = np.random.default_rng(seed).permutation(len(y))
    by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
    turn = np.arange(len(y)) % 5
    return by_class[turn < 3], by_class[turn == 3], by_class[turn == 4]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", default="Thyroid_data.csv")
    parser.add_argument("--target", default="label")
    parser.add_argument("--max-depth", type=int, default=5)
    options = parser.parse_args(arguments)
    try:
        table = weald.read_table(options.file)
        if options.target not in table.columns or table[options.target].has_nulls():
            raise InputError(f"{options.file} needs a column {options.target!r} with no missing value; see --target")
    except (InputError, OSError) as error:
        parser.error(str(error))
    X, y = table.drop(options.target), table[options.target].to_numpy()
    train, prune, test = split_rows(y)

    print(f"{len(train):,} rows to train on, {len(prune):,} to prune on and {len(test):,} to test on\n")
    print(f"{'':24}leaves  test accuracy")
    models = {"commonest class": MyDecisionTree(max_depth=0)}
    models |= {criterion: MyDecisionTree(criterion, options.max_depth) for criterion in ("gini", "entropy")}
    for name, tree in models.items():
        tree.fit(X[train], y[train])
        print(f"{name:24}{tree.count_leaves():6}{tree.score(X[test], y[test]):15.4f}")
        if tree.count_leaves() > 1:
            tree.prune(X[prune], y[prune])
            print(f"{name + ', pruned':24}{tree.count_leaves():6}{tree.score(X[test], y[test]):15.4f}")

    print("\nAccuracy hides rare classes. The pruned entropy tree, class by class (nan: never predicted):")
    print(classification_report(y[test], models["entropy"].predict(X[test]), zero_division=np.nan))


if __name__ == "__main__":
    main()

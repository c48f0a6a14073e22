"""Heart disease: explore the data, compare gini with entropy, tune a tree and a forest, and score them once."""

import argparse
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import pyplot as plt
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Perceptron
from sklearn.metrics import accuracy_score, classification_report
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import weald
from weald.demo import DEMO, DEMO_CREDIT, DEMO_TARGET
from weald.export.palette import CLASS_COLOURS, RAMP

SEED = 42
CLASS_NAMES = ["healthy", "disease"]
FOLDS = StratifiedKFold(5, shuffle=True, random_state=SEED)
TREE_GRID = {"min_samples_split": [2, 5, 10, 20, 40], "max_features": ["sqrt", 0.5, None]}
FOREST_GRID = {"n_estimators": [50, 100, 200], "max_depth": [3, 5, None], "min_samples_split": [2, 10]}


def numeric_columns(X):
    return [column.name for column in X if column.dtype.is_numeric()]


def plot_distributions(X, y):
    figure, axes = plt.subplots(4, 4, figsize=(13, 10), layout="constrained")
    for ax, column in zip(axes.flat, X, strict=False):
        groups = [column.filter(y == label).drop_nulls() for label in (0, 1)]
        if column.n_unique() > 5:
            ax.hist([group.to_numpy() for group in groups], 10, color=CLASS_COLOURS[:2], label=CLASS_NAMES)
        else:
            levels = column.drop_nulls().unique().sort().to_list()
            for offset, group, colour in zip((-0.2, 0.2), groups, CLASS_COLOURS, strict=False):
                ax.bar(np.arange(len(levels)) + offset, [(group == level).sum() for level in levels], 0.4, color=colour)
            ax.set_xticks(range(len(levels)), [str(level).replace(" ", "\n") for level in levels], fontsize=8)
        ax.set_title(column.name, loc="left", fontweight="bold")
        ax.spines[["top", "right"]].set_visible(False)
    for ax in axes.flat[X.width :]:
        ax.set_axis_off()
    axes.flat[X.width].legend(*axes.flat[0].get_legend_handles_labels(), title="Patients", loc="center", frameon=False)
    return figure


def plot_correlations(table):
    names = numeric_columns(table)
    correlations = table.select(names).drop_nulls().corr().to_numpy()
    figure, ax = plt.subplots(figsize=(7.5, 7), layout="constrained")
    scale = matplotlib.colors.LinearSegmentedColormap.from_list("", [RAMP[2], "white", CLASS_COLOURS[1]])
    ax.imshow(correlations, cmap=scale, vmin=-1, vmax=1)
    for (row, column), correlation in np.ndenumerate(correlations):
        ax.text(column, row, f"{correlation:z.2f}", ha="center", va="center", fontsize=9)
    ax.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(names)), names)
    ax.set_title("Correlations", loc="left", fontweight="bold")
    ax.spines[:].set_visible(False)
    return figure


def better_criterion(X, y):
    """Chosen on the training rows: a choice made on the test rows would flatter the final score."""
    scores = {
        criterion: cross_val_score(weald.DecisionTreeClassifier(criterion=criterion), X, y, cv=FOLDS)
        for criterion in ("gini", "entropy")
    }
    for criterion, folds in scores.items():
        print(f"{criterion:8} cross-validated accuracy {folds.mean():.3f}, from {folds.min():.3f} to {folds.max():.3f}")
    best, gaps = max(scores, key=lambda criterion: scores[criterion].mean()), scores["gini"] - scores["entropy"]
    is_tie = abs(gaps.mean()) <= gaps.std(ddof=1)
    print(f"Going on with {best}" + ", though the gap is smaller than it varies between folds" * int(is_tie) + ".\n")
    return best


def tuned(name, model, grid, X, y):
    search = GridSearchCV(model, grid, cv=FOLDS).fit(X, y)
    print(f"{name}: best {search.best_params_}, cross-validated accuracy {search.best_score_:.3f}")
    return search.best_estimator_


def scaled_perceptron(X):
    """Unlike the trees, it needs numbers of like size and no missing values."""
    numbers = make_column_transformer(
        (SimpleImputer(strategy="median"), numeric_columns(X)),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(numbers, StandardScaler(), Perceptron(random_state=SEED))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default="heart-disease", metavar="DIR", help="for the plots")
    folder = parser.parse_args(arguments).output
    folder.mkdir(parents=True, exist_ok=True)
    matplotlib.use("agg")

    table = weald.read_table(DEMO)
    X, y = table.drop(DEMO_TARGET), table[DEMO_TARGET].to_numpy()
    missing = ", ".join(f"{column.null_count()} in {column.name}" for column in X if column.has_nulls())
    print(f"{DEMO_CREDIT}\n{len(y)} patients, {y.sum()} with heart disease; missing values: {missing}")
    plot_distributions(X, y).savefig(folder / "distributions.png")
    plot_correlations(table).savefig(folder / "correlations.png")

    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=SEED)
    print(f"{len(y_train)} rows to train on, {len(y_test)} to test on\n")
    shared = {"criterion": better_criterion(X_train, y_train), "random_state": SEED}
    models = {
        "Tree": tuned("Tree", weald.DecisionTreeClassifier(**shared), TREE_GRID, X_train, y_train),
        "Forest": tuned("Forest", weald.RandomForestClassifier(**shared), FOREST_GRID, X_train, y_train),
        "Perceptron": scaled_perceptron(X).fit(X_train, y_train),
    }
    for name, model in models.items():
        predicted = model.predict(X_test)
        print(f"\n{name} on the test rows: accuracy {accuracy_score(y_test, predicted):.3f}")
        print(classification_report(y_test, predicted, target_names=CLASS_NAMES), end="")

    weald.plot_tree(models["Tree"], class_names=CLASS_NAMES, max_depth=4)[0].figure.savefig(folder / "tree.png")
    print(f"\nWrote distributions.png, correlations.png and tree.png into {folder}")


if __name__ == "__main__":
    main()

"""Points in a plane: print the tree of data_N.csv, and draw how it cuts the plane."""

import argparse
import math
from pathlib import Path

import matplotlib
import polars as pl

import weald
from weald.errors import InputError
from weald.export.text import course_text
from weald.export.tree_wording import Rules

CLASSES = {"C1": "blue", "C2": "red"}
COLOURS = {"blue": "#0072b2", "red": "#d7301f"}


class HandoutRules(Rules):
    """The handout's listings name each leaf by its parent's class, which is not always the leaf's own."""

    def verdict(self, node):
        return super().verdict(max(self.table.parents[node], 0))


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def depth(text):
    return math.inf if text == "inf" else positive(text)


def read_points(number):
    path = Path(f"data_{number}.csv")
    found = [place for place in (path, Path(__file__).with_name(path.name)) if place.is_file()]
    if not found:
        raise InputError(f"there is no {path} in this folder; -data 3 runs on the file that ships with the script")
    table = weald.read_table(found[0])
    X, labels = table[:, :2], table[:, -1]
    if table.width != 3 or not set(labels) <= set(CLASSES) or not all(column.dtype.is_numeric() for column in X):
        raise InputError(f"{found[0]} must have two columns of numbers and a third of C1 or C2")
    return X, labels.replace(CLASSES)


def draw(tree, X, y, path):
    matplotlib.use("agg")
    is_in_unit_square = X.select(pl.all_horizontal(pl.all().is_between(0, 1)).all()).item()
    colours = [COLOURS[name] for name in tree.classes_]
    ax = weald.plot_partition(tree, X, y, colors=colours, limits=[(0, 1), (0, 1)] if is_in_unit_square else None)
    ax.figure.savefig(path, dpi=150)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-data", metavar="N", type=int, required=True, help="read data_N.csv")
    parser.add_argument("-sample", metavar="S", type=positive, default=1, help="split a child of more than S points")
    parser.add_argument("-depth", metavar="D", type=depth, default=math.inf, help="split a child of depth below D")
    parser.add_argument("-handout", action="store_true", help="label leaves as the handout does")
    options = parser.parse_args(arguments)
    try:
        X, y = read_points(options.data)
    except InputError as error:
        parser.error(str(error))

    tree = weald.DecisionTreeClassifier(
        max_depth=None if options.depth == math.inf else options.depth,
        min_samples_split=max(2, min(options.sample + 1, len(y))),  # S holds for children; the root is always split
    ).fit(X, y)
    if options.handout:
        print(course_text(HandoutRules(tree, decimals=3, fold=False)), end="")
    else:
        print(weald.export_text(tree, style="course", max_depth=None), end="")
    draw(tree, X, y, f"Result_Decision_Tree_{options.data}_{options.sample}_{options.depth}.png")


if __name__ == "__main__":
    main()

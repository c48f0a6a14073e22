"""A column cut into steps: what the additive model sees of it, and the one tree that holds its effect."""

from dataclasses import dataclass, replace

import numpy as np

from weald.arrays import Array
from weald.data.schema import TIMES, Column
from weald.kernels.layout import LEAF, MISSING_LEFT, MISSING_RIGHT, NODE
from weald.model.trees import Trees

KNOTS = 7
MOST_LEVELS = 64  # that get an effect of their own
_FARTHEST = 8  # in standard deviations; it keeps an outlier from deciding a line's slope


@dataclass(frozen=True)
class Steps:
    column: int
    cuts: Array  # a value at or below a cut is in its step. The last is infinite; missing values come after it.
    of_row: Array
    terms: Array  # steps by terms of the linear model, each with a mean of zero over the rows

    def tree(self, like: Trees, weights: Array) -> Trees:
        """Build a balanced tree with a leaf for each step, and all else as in `like`. It has no values yet."""
        n_splits = len(self.cuts)
        places = np.arange(1, 2 * n_splits + 2)  # the children of place i are 2i and 2i + 1
        levels = np.frexp(places)[1]  # the root's is 1
        across = (2 * places + 1) / 2.0**levels  # how far to the right each node would be drawn
        from_left = across.argsort().argsort() // 2  # leaves and splits alternate, and each kind is counted apart
        is_split = places <= n_splits
        nodes = np.zeros(len(places), NODE)
        nodes["feature"] = np.where(is_split, self.column, LEAF)
        nodes["skip"] = places * is_split
        nodes["threshold"] = np.append(self.cuts[from_left[:n_splits]], from_left[n_splits:])
        return replace(
            like,
            fine_in=(self.column,),
            node_starts=np.array([0, len(nodes)]),
            nodes=nodes,
            routing=np.where(is_split, MISSING_RIGHT, MISSING_LEFT).astype(np.uint8),
            subsets=like.subsets[:0],
            leaf_starts=np.array([0, n_splits + 1]),
            leaf_rows=np.bincount(self.of_row, minlength=n_splits + 1).astype(np.int32),
            # A step that no row has, as that of missing values often is, must still weigh something for SHAP.
            leaf_weights=np.maximum(np.bincount(self.of_row, weights, n_splits + 1), 1e-12 * weights.max()),
        )


def steps_of(j: int, column: Column, values: Array, most_steps: int, most_terms: int) -> Steps | None:
    """Cut column `j` into steps.

    None for a column with nothing to say. Where training had no missing value, one has no effect.
    """
    is_category = column.kind == "category" and not column.is_ordered
    ordered = np.sort(values[~np.isnan(values)].astype(np.float64))
    if not len(ordered):
        return None
    if is_category:
        counts = np.bincount(ordered.astype(np.intp))
        common = (-counts).argsort(kind="stable")[: min(most_terms, MOST_LEVELS, np.count_nonzero(counts))]
        cuts = np.setdiff1d(np.append(common - 0.5, common + 0.5), [-0.5, len(counts) - 0.5])
    else:
        cuts = _cuts(ordered, most_steps, column)
    cuts = np.append(cuts, np.inf)
    of_row = cuts.searchsorted(values).astype(np.int16)
    sizes = np.bincount(of_row, minlength=len(cuts) + 1)
    if is_category:
        terms = 1.0 * (np.arange(len(sizes))[:, None] == cuts.searchsorted(common))
    else:
        terms = _ramps(ordered, sizes[:-1], most_terms)
    if sizes[-1]:
        terms = np.column_stack([terms, np.arange(len(sizes)) == len(cuts)])
    means = (terms * sizes[:, None]).sum(axis=0) / len(values)
    terms = (terms - means) * (sizes > 0)[:, None]
    return Steps(j, cuts, of_row, terms) if terms.any() else None


def _cuts(ordered: Array, most_steps: int, column: Column) -> Array:
    """Place cuts between all neighbouring values or, if they are many, at even shares of the rows and of the values."""
    ends = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(ends) >= most_steps:
        shares = np.arange(1, most_steps // 2) / (most_steps // 2)
        by_rows = ends.searchsorted(shares * len(ordered)).clip(max=len(ends) - 1)
        ends = ends[np.union1d(by_rows, ((shares - 1 / most_steps) * len(ends)).astype(np.intp))]
    below = ordered[ends]
    above = ordered[ends + 1]
    with np.errstate(invalid="ignore"):
        middles = below / 2 + above / 2
    if column.kind == "category":
        return np.asarray(np.floor(middles) + 0.5)
    middles = np.floor(middles) if column.kind in TIMES else middles
    return np.where((below <= middles) & (middles < above), middles, below)


def _ramps(ordered: Array, sizes: Array, most_terms: int) -> Array:
    """Steps by terms: a straight line, and a ramp between each two knots. Missing values get their means."""
    if len(sizes) < 2:
        return np.zeros((2, 0))
    middles = ordered[sizes.cumsum() - (sizes + 1) // 2]
    finite = middles[np.isfinite(middles)]
    middles = np.sign(middles) if len(finite) < 2 else middles.clip(finite[0], finite[-1])
    middles = middles / np.abs(middles).max()
    n_knots = min(KNOTS, most_terms)
    knots = np.unique(middles[sizes.cumsum().searchsorted(np.linspace(0, len(ordered), n_knots))])
    ramps = np.zeros((len(sizes), 0))
    if len(knots) > 2:
        ramps = ((middles[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
    line = middles - np.average(middles, weights=sizes)
    line = (line / (np.sqrt(np.average(line**2, weights=sizes)) or 1)).clip(-_FARTHEST, _FARTHEST)
    terms = np.column_stack([line, ramps])
    return np.vstack([terms, np.average(terms, axis=0, weights=sizes)])

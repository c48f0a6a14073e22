"""A text's scores: whole points for each term, and the training rows' sums from points that never saw them."""

import numpy as np
from scipy.sparse import csr_array

from weald.arrays import Array
from weald.data.folds import deal_folds
from weald.data.text import TextScore
from weald.training.text.bag import Vocabulary
from weald.training.text.ridge import FOLDS, WHOLE, Ridges, fit_ridges, fold_sums
from weald.training.text.sample import Goal, Texts, TextSample

POINTS_A_UNIT = 10_000  # for a standard deviation of a quantity, or for the whole way from one class to the other

_PENALTIES = (4.0, 2.0, 1.0, 0.5, 0.25)
_STEPS = 8  # for each penalty, from the slopes of the one before
_FEW_TEXTS = 10_000  # up to which twice the folds are cheap, and bring training rows' scores nearer to new rows'
_ROWS_AT_ONCE = 20_000


def learn_scores(
    texts: Texts, sample: TextSample, goal: Goal, random: np.random.Generator
) -> tuple[list[TextScore], Array]:
    """Learn the scores, and give each row's out of fold, with related rows in one fold. Rows by scores."""
    n_folds = 2 * FOLDS if len(sample.texts) <= _FEW_TEXTS else FOLDS
    folds = deal_folds(goal.groups, np.zeros(len(goal.groups), np.intp), n_folds, random).astype(np.intp)
    rows = sample.rows
    emphasis = sample.vocabulary.emphasis(sample.bag)
    sums = fold_sums(sample.places, len(sample.texts), folds[rows], goal.targets[rows], goal.weights[rows], n_folds)
    ridges = fit_ridges(sample.bag.multiply(emphasis).tocsr(), sums, _PENALTIES, _STEPS)
    # A score has no intercept, so each fold's sums are shifted to where those of the whole would lie.
    points = Ridges(
        np.rint(ridges.slopes.astype(np.float64) * emphasis[:, None, None] * POINTS_A_UNIT),
        np.rint((ridges.intercepts - ridges.intercepts[WHOLE]).astype(np.float64) * POINTS_A_UNIT),
    )
    scores = [
        _score_of(sample.vocabulary, own, label, is_one_of_many=len(goal.labels) > 1)
        for own, label in zip(points.slopes[:, WHOLE].T, goal.labels, strict=True)
    ]
    return scores, _out_of_fold(texts, sample, points, folds)


def _score_of(vocabulary: Vocabulary, points: Array, label: str | None, is_one_of_many: bool) -> TextScore:
    def table(terms: list[str], own: Array) -> dict[str, int]:
        return {term: int(amount) for term, amount in zip(terms, own.tolist(), strict=True) if amount}

    of_words, of_pieces = np.split(points, [len(vocabulary.words)])
    words = table(vocabulary.words, of_words)
    pieces = table(vocabulary.pieces, of_pieces)
    return TextScore(words, pieces, label, is_one_of_many and label is not None)


def _out_of_fold(texts: Texts, sample: TextSample, points: Ridges, folds: Array) -> Array:
    sums = np.empty((len(folds), points.intercepts.shape[1]))

    def fill(rows: Array, bag: csr_array, places: Array) -> None:
        sums[rows] = points.held_out(bag)[places, folds[rows]]

    is_bagged = np.isin(texts.indexes, sample.texts)
    bagged = np.flatnonzero(is_bagged)
    fill(bagged, sample.bag, sample.texts.searchsorted(texts.indexes[bagged]))
    others = np.flatnonzero(~is_bagged)
    for start in range(0, len(others), _ROWS_AT_ONCE):
        rows = others[start : start + _ROWS_AT_ONCE]
        present, places = np.unique(texts.indexes[rows], return_inverse=True)
        fill(rows, sample.vocabulary.bag([texts.distinct[index] for index in present.tolist()]), places)
    return sums

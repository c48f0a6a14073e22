"""Choose the few words that get a column of their own, for trees and rules that a person reads."""

import numpy as np

from weald.arrays import Array
from weald.data.text import HasTerm
from weald.training.text.sample import Goal, TextSample

MOST_WORDS = 15  # twice as many gain little beside the score, and a forest takes time for each
MOST_BESIDE_LABELS = 5  # where a tree can test the whole text too

_FEWEST_ROWS = 5  # with a word, and without it
_LEAST_EVIDENCE = 3.0  # standard errors
_EXPLAINED = 1e-6  # a spread of the residuals that is only rounding


def choose_words(sample: TextSample, goal: Goal, keeps_labels: bool) -> list[HasTerm]:
    """Forward selection: the word most correlated with what those before it leave unexplained, while that is clear."""
    vocabulary = sample.vocabulary
    n_readable = len(vocabulary) if vocabulary.is_unspaced else len(vocabulary.words)
    by_term = sample.bag[:, :n_readable][sample.places].T.tocsr()
    n_rows = len(sample.rows)
    counts = np.diff(by_term.indptr)
    candidates = np.flatnonzero((counts >= _FEWEST_ROWS) & (counts <= n_rows - _FEWEST_ROWS))
    if not len(candidates):
        return []
    by_term = by_term[candidates]
    spreads = np.sqrt(counts * (1 - counts / n_rows))[candidates]
    bar = max(_LEAST_EVIDENCE, np.sqrt(2 * np.log(len(candidates))))  # which the best of so many reaches by chance
    residuals = goal.targets[sample.rows].astype(np.float64)
    residuals -= residuals.mean(axis=0)
    basis: list[Array] = []
    chosen: list[int] = []
    most = MOST_BESIDE_LABELS if keeps_labels else MOST_WORDS
    while len(chosen) < most and residuals.std() > _EXPLAINED:
        evidence = np.abs(by_term @ (residuals / (residuals.std(axis=0) + _EXPLAINED))).max(axis=1) / spreads
        best = int(evidence.round(6).argmax())
        if evidence[best] < bar:
            break
        basis.append(_orthonormal(by_term[[best]].toarray()[0], basis))
        residuals -= basis[-1][:, None] * np.einsum("i,ij->j", basis[-1], residuals)
        chosen.append(int(candidates[best]))
    terms = [*vocabulary.words, *vocabulary.pieces]
    return [HasTerm(terms[number], is_word=number < len(vocabulary.words)) for number in chosen]


def _orthonormal(column: Array, basis: list[Array]) -> Array:
    """What a column adds to the mean and the basis, with a length of 1."""
    rest = column.astype(np.float64)
    rest -= rest.mean()
    for earlier in basis:
        rest -= earlier * (earlier * rest).sum()
    return np.asarray(rest / (np.sqrt((rest**2).sum()) + _EXPLAINED))

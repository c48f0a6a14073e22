"""Whether a text's terms tell anything about texts that were not seen. Those of ids and unrelated names do not."""

import re
from collections.abc import Sequence

import numpy as np

from weald.arrays import Array
from weald.data.linking import largest_group, link_rows
from weald.training.text.ridge import FOLDS, fit_ridges, fold_sums
from weald.training.text.sample import Goal, Texts, TextSample

FEWEST_TEXTS = 21  # different ones; fewer are plain labels

_MOST_IN_COMMON_LABELS = 1 / 5  # of the rows of a column of ids
_LEAST_EVIDENCE = 3.5  # standard errors of the held-out correlation
_PENALTY = 1.0
_STEPS = 8
_GLANCE = 1_000  # texts
_HEXADECIMAL = re.compile("[0-9a-f]+")
_HASH = re.compile("[0-9a-f]{16}")
_AMOUNT = re.compile(r"\D{0,4}[0-9][0-9.,]*\D{0,12}[23]?")  # a quick test that clears nearly all other text
_TEXTS_A_PATTERN = 20  # among serial numbers, at the least
_MOST_PATTERNS = 20


def are_ids(sizes: Array, n_rows: int) -> bool:
    """Whether texts that have so many rows each hardly repeat, so that as labels they would only name the rows."""
    in_common_labels = sizes[sizes > largest_group(n_rows)].sum()
    return bool(len(sizes) > sizes.sum() / 2 and in_common_labels <= _MOST_IN_COMMON_LABELS * sizes.sum())


def repeat_as_labels(indexes: Array) -> bool:
    """Whether a factorized column's texts repeat enough to be labels."""
    return not are_ids(np.bincount(indexes[indexes >= 0]), len(indexes))


def repeats_agree(texts: Texts, goal: Goal) -> bool:
    """Whether rows that have the same text have like targets, beyond chance."""
    order = np.argsort(texts.indexes, kind="stable")
    order = order[texts.indexes[order] > 0]  # the empty text is sorted first
    seconds = np.flatnonzero(np.diff(texts.indexes[order]) == 0) + 1
    centred = goal.targets - goal.targets.mean(axis=0)
    products = (centred[order[seconds - 1]] * centred[order[seconds]]).sum(axis=1)
    return bool(products.sum() > _LEAST_EVIDENCE * np.sqrt((products**2).sum()))


def are_serial(texts: Sequence[str]) -> bool:
    """Whether distinct, folded texts are numbers or hashes in a few patterns, such as ord-00123 or a UUID.

    Their digits may follow the target, as where orders are numbered through the year, and yet measure nothing.
    """
    glance = _glance_at(texts)
    numbered = [text for text in glance if _HASH.search(text) or re.search("[0-9]", text)]
    if 2 * len(numbered) <= len(glance):
        return False
    patterns = {_HEXADECIMAL.sub("", text) for text in numbered}
    is_prose = any(pattern.count(" ") > 1 for pattern in patterns)
    return not is_prose and len(patterns) <= min(_MOST_PATTERNS, max(1, len(numbered) // _TEXTS_A_PATTERN))


def are_amounts(texts: Sequence[str]) -> bool:
    """Whether these are numbers with a unit, such as 1.37kg or Rs485, which a frame may still hold as text."""
    glance = _glance_at(texts)
    if not all(map(_AMOUNT.fullmatch, glance)):
        return False
    import polars as pl

    from weald.data.tables.values import numbers, units  # the readers of tables are slow to import

    written = pl.Series([text.encode(errors="replace").decode() for text in glance])
    cases = written, written.str.to_titlecase(), written.str.to_uppercase()  # currencies are known by their case
    has_sign = 2 * numbers.signs(written).count() > len(written) and numbers.is_number(written).all()
    return has_sign or any(units.usual_unit(case) for case in cases)


def _glance_at(texts: Sequence[str]) -> list[str]:
    return [text for text in texts[:: len(texts) // _GLANCE + 1] if text]


def tells_of_new_texts(sample: TextSample, goal: Goal, random: np.random.Generator) -> bool:
    """Cross-validate a ridge on one row for each distinct text, so that an id that repeats cannot vouch for itself."""
    n_texts = len(sample.texts)
    if n_texts < FEWEST_TEXTS or not len(sample.vocabulary):
        return False
    weights = goal.weights[sample.rows]
    totals = np.bincount(sample.places, weights)
    means = np.stack([np.bincount(sample.places, weights * own) / totals for own in goal.targets[sample.rows].T], 1)
    groups = _groups_of_texts(sample, goal)
    folds = (random.permutation(groups.max() + 1) % FOLDS)[groups]
    every_text = np.arange(n_texts)
    bag = sample.bag.multiply(sample.vocabulary.emphasis(sample.bag)).tocsr()
    ridges = fit_ridges(bag, fold_sums(every_text, n_texts, folds, means, np.ones(n_texts)), [_PENALTY], _STEPS)
    predicted = _centred_by_fold(ridges.held_out(bag)[every_text, folds], folds)
    observed = _centred_by_fold(means, folds)
    evidence = (predicted * observed).sum() * np.sqrt(n_texts)
    return bool(evidence > _LEAST_EVIDENCE * np.sqrt((predicted**2).sum() * (observed**2).sum()) + 1e-9)


def _groups_of_texts(sample: TextSample, goal: Goal) -> Array:
    """Hold out together the texts of one patient or the like, unless that leaves too few groups."""
    groups = np.empty(len(sample.texts), np.intp)
    groups[sample.places] = goal.groups[sample.rows]
    groups = link_rows(len(groups), [groups])
    return groups if groups.max() + 1 >= FOLDS else np.arange(len(groups))


def _centred_by_fold(values: Array, folds: Array) -> Array:
    """A fold's regression knows the other folds' mean, which by itself would correlate against the fold's own."""
    sizes = np.maximum(np.bincount(folds), 1)
    means = np.stack([np.bincount(folds, column) / sizes for column in values.T], axis=1)
    return np.asarray(values - means[folds])

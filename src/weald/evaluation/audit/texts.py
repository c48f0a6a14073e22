"""Which columns to read as text, and which texts give the target away."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from weald.arrays import Array
from weald.data.frames import frame_of
from weald.data.schema import Column
from weald.data.text import FirstNumber, HasTerm, TextLength, TextRecipe, measure_all
from weald.errors import InputError
from weald.evaluation.audit.giveaways import judge_missing
from weald.evaluation.audit.run import audit
from weald.evaluation.audit.suspects import LOG_SIGNIFICANCE, MIN_ROWS, Suspect
from weald.evaluation.columns import is_text
from weald.evaluation.target import TargetColumn
from weald.evaluation.timing import as_plain_targets
from weald.training.text.columns import TextUse, plain_recipes, telling_sample
from weald.training.text.gate import FEWEST_TEXTS, repeat_as_labels
from weald.training.text.sample import goal_of, read_texts

# The limits are set by judgement.
_NEARLY_ALL = 0.98  # of the rows with a word, or of the rows of a class
_MOST_WORDS_A_CLASS = 3  # such as "died", "deceased" and "expired"
_MOST_ROWS = 20_000  # to judge a text's columns on


class TextAudit(NamedTuple):
    uses: dict[str, TextUse]  # the columns that tell something as text, leaks among them
    suspects: list[Suspect]  # leaks and doubts


class _Marker(NamedTuple):
    """Words that only rows with one answer have."""

    words: list[str]
    answer: int
    covered: float  # the share of that answer's rows that have any of them


def audit_texts(frame: pl.DataFrame, target: TargetColumn, named: Collection[str], plain: bool) -> TextAudit:
    """Judge each column of `frame` that is `named` or may be text. If `plain`, take the named ones as they are."""
    for name in named:
        if not is_text(frame[name]):
            raise InputError(f"--text names {name!r}, which holds numbers or times, and no text")
    found = TextAudit({}, [])
    given_away = as_plain_targets(target)[0] if target.timing else target  # words may name the event
    for column in frame:
        is_named = column.name in named
        if not (is_named or (is_text(column) and not plain and column.n_unique() >= FEWEST_TEXTS)):
            continue
        indexes, cells = frame_of(column.to_frame()).factorize(0)
        use = TextUse(repeat_as_labels(indexes), is_named)
        texts = read_texts(Column(column.name), indexes, cells)
        goal = goal_of(target.for_training(), None, np.arange(len(column)))
        if sample := telling_sample(texts, goal, use):
            found.uses[column.name] = use
            recipes = [] if plain else list(plain_recipes(texts, sample, goal, use))
            rows = sample.rows[:: len(sample.rows) // _MOST_ROWS + 1]
            measures = measure_all(recipes, [texts.distinct[index] for index in texts.indexes[rows].tolist()])
            derived = dict(zip(recipes, measures.T, strict=True))
            suspects = [] if plain else list(_suspects(column.gather(rows), derived, given_away.take(rows), use))
            found.suspects.extend(sorted(suspects, key=lambda suspect: suspect.reason == "doubt")[:1])
    return found


def _suspects(
    column: pl.Series, derived: dict[TextRecipe, Array], target: TargetColumn, use: TextUse
) -> Iterator[Suspect]:
    words = {str(recipe): values > 0 for recipe, values in derived.items() if isinstance(recipe, HasTerm)}
    if by_words := _judge_words(column.name, words, target):
        yield by_words
    if not use.keeps_labels and (by_missing := judge_missing(column, target, False)):  # as labels have been
        yield by_missing
    for recipe in TextLength(), FirstNumber():
        if recipe in derived:
            measures = pl.Series(column.name, derived[recipe], nan_to_null=True).set(column.is_null(), None)
            for suspect in audit(measures.to_frame(), target):
                if suspect.reason == "leak":
                    yield Suspect(column.name, "leak", f"has a {recipe} that {suspect.evidence}")


def _judge_words(name: str, words: dict[str, Array], target: TargetColumn) -> Suspect | None:
    """A leak if a few words mark a whole class, or the classes of most rows. A doubt if they mark half of a class."""
    answers, labels = np.unique(target.values, return_inverse=True)
    if not target.task.has_classes and not (target.task.is_quantity and len(answers) <= MIN_ROWS):
        return None
    markers = [_marker(words, labels, answer) for answer in range(len(answers))]
    shares = np.bincount(labels) / len(labels)
    whole = [marker for marker in markers if marker.covered >= _NEARLY_ALL]
    is_leak = bool(whole) and (len(answers) == 2 or sum(shares[marker.answer] for marker in whole) >= 1 / 2)
    best = max(markers, key=lambda marker: (round(marker.covered, 2), -len(marker.words), shares[marker.answer]))
    if best.covered < 1 / 2:
        return None
    answer = answers[best.answer]
    quoted = target.quoted(int(answer)) if target.task.has_classes else f"{answer:g}"
    either = " or ".join(best.words)
    evidence = f"has {either} in {best.covered:.0%} of the rows where the target is {quoted}, and in hardly any other"
    return Suspect(name, "leak" if is_leak else "doubt", evidence)


def _marker(words: dict[str, Array], labels: Array, answer: int) -> _Marker:
    """The few words that cover most of one answer's rows, among those that hardly any other row has."""
    has_answer = labels == answer
    usual_share = has_answer.mean()
    pure = {}
    for word, has_word in words.items():
        n_inside = np.sum(has_word & has_answer)
        n_outside = has_word.sum() - n_inside
        is_rare_outside = n_outside <= (1 - _NEARLY_ALL) * min(n_inside, np.sum(~has_answer))
        if is_rare_outside and n_inside * np.log(usual_share) < LOG_SIGNIFICANCE:
            pure[word] = has_word & has_answer
    chosen: list[str] = []
    is_covered = np.zeros(len(labels), bool)
    while pure and len(chosen) < _MOST_WORDS_A_CLASS and is_covered.sum() < _NEARLY_ALL * has_answer.sum():
        chosen.append(max(pure, key=lambda word: np.sum(pure[word] & ~is_covered)))
        is_covered |= pure.pop(chosen[-1])
    return _Marker(chosen, answer, is_covered.sum() / has_answer.sum())

"""Training data with the columns that its texts give: the one way that commands and estimators get them."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from weald.arrays import Array
from weald.data.derived import cells_of, with_derived_columns
from weald.data.encoding import without_features
from weald.data.linking import link_rows
from weald.data.schema import Column, Derived, Kind
from weald.data.targets import Target
from weald.data.terms import first_number
from weald.data.text import FirstNumber, HasTerm, TextLength, TextRecipe, measure_all
from weald.errors import InputError
from weald.training.data import TrainingData
from weald.training.text.gate import FEWEST_TEXTS, are_amounts, are_serial, tells_of_new_texts
from weald.training.text.points import learn_scores
from weald.training.text.sample import Goal, Texts, TextSample, draw_sample, goal_of, read_texts
from weald.training.text.words import choose_words

_GLANCE = 1_000  # rows
_TEXTS_AT_ONCE = 50_000
_MOST_REMEMBERED = 100  # columns
_MOST_REMEMBERED_ROWS = 20_000
_SEED = 0  # the same rows give the same columns, whatever the learner and its seed


class TextUse(NamedTuple):
    """How a column of text is to be learned from."""

    keeps_labels: bool  # its whole texts repeat, and are labels as well
    is_named: bool = False  # by the user, so it need not pass the gate


class LearnedText(NamedTuple):
    recipes: list[TextRecipe]
    values: list[Array]  # of each recipe, in the training rows


class TextMemory:
    """What was learned from small tables. A baseline fits many models on the same rows."""

    def __init__(self) -> None:
        self._learned: dict[bytes, LearnedText] = {}

    def learn(self, texts: Texts, goal: Goal, use: TextUse) -> LearnedText:
        if len(texts.indexes) > _MOST_REMEMBERED_ROWS:
            return learn_text(texts, goal, use)
        digest = hashlib.sha256(ascii((use, goal.labels, texts.distinct)).encode())
        for array in texts.indexes, goal.targets, goal.weights, goal.groups:
            digest.update(array.tobytes())
        key = digest.digest()
        learned = self._learned.get(key) or learn_text(texts, goal, use)
        if len(self._learned) < _MOST_REMEMBERED:
            self._learned[key] = learned
        return learned


def kinds_of(uses: Mapping[str, TextUse]) -> dict[str, Kind]:
    """What `learn_schema` is to make of the texts."""
    return {name: "category" if use.keeps_labels else "text" for name, use in uses.items()}


def with_text_columns(
    data: TrainingData,
    table: Any,
    uses: Mapping[str, TextUse],
    target: Target,
    positive: int | None = None,
    memory: TextMemory | None = None,
) -> TrainingData:
    """Append what the texts give. `data` is `table` encoded with `kinds_of(uses)`.

    The points predict `target`; of two classes, the one with the index `positive`, or else the second.
    """
    if not uses:
        return data
    if target.classes and target.n_outputs > 1:
        raise InputError("text is learned for one column of classes at a time; fit a model for each")
    data = replace(data, related=data.related_rows())
    goal = goal_of(target, data.weights, _groups_of(data), positive)
    schema = data.schema
    learn = memory.learn if memory else learn_text
    columns: list[Column] = []
    values: list[Array] = []
    for j, source in enumerate(schema.inputs.columns):
        if source.name in uses:
            learned = learn(read_texts(source, *cells_of(schema, table, j)), goal, uses[source.name])
            columns += (_column_of(recipe, j, source) for recipe in learned.recipes)
            values += learned.values
    if not (columns or schema.texts):
        return data
    matrix = np.empty((data.n_rows, len(schema.columns) + len(columns)), order="F")
    for j, column in enumerate([*data.matrix.T, *values]):
        matrix[:, j] = column
    unlabelled = [column.name for column in schema.inputs.columns if column.kind == "text"]
    schema = without_features(with_derived_columns(schema, columns), matrix, unlabelled)
    return replace(data, schema=schema, matrix=matrix)


def learn_text(texts: Texts, goal: Goal, use: TextUse) -> LearnedText:
    """Learn one text's columns. There are none if it does not pass the gate."""
    if (sample := telling_sample(texts, goal, use)) is None:
        return LearnedText([], [])
    plain = list(plain_recipes(texts, sample, goal, use))
    values = _measured(plain, texts)
    if not len(sample.vocabulary):
        return LearnedText(plain, values)
    scores, sums = learn_scores(texts, sample, goal, np.random.default_rng(_SEED))
    return LearnedText([*scores, *plain], [*sums.T, *values])


def telling_sample(texts: Texts, goal: Goal, use: TextUse) -> TextSample | None:
    """The rows to learn a text's terms from, if it is named, holds amounts or passes the gate."""
    if not use.is_named and len(texts.distinct) <= FEWEST_TEXTS:  # one of them is the empty text
        return None
    needs_no_gate = use.is_named or are_amounts(texts.distinct)
    if not needs_no_gate and are_serial(texts.distinct):
        return None
    random = np.random.default_rng(_SEED)
    sample = draw_sample(texts, goal, use.keeps_labels, random)
    return sample if needs_no_gate or tells_of_new_texts(sample, goal, random) else None


def plain_recipes(texts: Texts, sample: TextSample, goal: Goal, use: TextUse) -> Iterator[TextRecipe]:
    """The columns that need no points: tests for words, the length, and the first number if most rows have one."""
    yield from choose_words(sample, goal, use.keeps_labels)
    yield TextLength()
    glance = texts.indexes[sample.rows[:: len(sample.rows) // _GLANCE + 1]]
    numbers = np.array([first_number(texts.distinct[index]) for index in glance.tolist()])
    if np.isnan(numbers).mean() < 1 / 2:
        yield FirstNumber()


def _measured(recipes: list[TextRecipe], texts: Texts) -> list[Array]:
    """Each recipe's values in the rows. Until the matrix is made, a test for a word takes one byte."""
    parts: list[list[Array]] = [[] for _ in recipes]
    for start in range(0, len(texts.distinct), _TEXTS_AT_ONCE):
        measured = measure_all(recipes, texts.distinct[start : start + _TEXTS_AT_ONCE])
        for recipe, own, values in zip(recipes, parts, measured.T, strict=True):
            own.append(values.astype(bool if isinstance(recipe, HasTerm) else np.float64))
    return [np.concatenate(own)[texts.indexes] for own in parts]


def _groups_of(data: TrainingData) -> Array:
    """Related rows and known groups. One group of all rows leaves nothing to hold out, and is ignored."""
    related = data.related_rows()
    joined = related if data.groups is None else link_rows(data.n_rows, [data.groups, related])
    return next((groups for groups in (joined, related) if groups.any()), np.arange(data.n_rows))


def _column_of(recipe: TextRecipe, position: int, source: Column) -> Column:
    """What tells it from the text's other columns comes first in its name, since PostgreSQL cuts long names."""
    name = f"{recipe} in {source.name}" if isinstance(recipe, HasTerm) else f"{recipe} of {source.name}"
    return Column(name, derived=Derived(position, recipe))

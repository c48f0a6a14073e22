"""What a model makes of its texts, in words."""

from collections.abc import Iterable, Sequence

from weald.data.schema import Schema
from weald.data.text import HasTerm, TextScore
from weald.export.recipes import emitter_of
from weald.wording import counted, listed, plain_text

MOST_EACH_WAY = 5  # terms in a legend, of those that add and of those that subtract
ABOUT_SCORES = "A score adds the points of each word, and each piece in quotes, that the text has."


def legends(
    schema: Schema, tested: Iterable[int], feature_names: Sequence[str] | None = None, most: int = MOST_EACH_WAY
) -> list[str]:
    """A line for each score among the tested columns, such as "url score: paypal +1117, login +840"."""
    names = schema.names if feature_names is None else list(feature_names)
    lines = []
    for j in sorted(schema.derived.keys() & set(tested)):
        source = schema.source_of(j)
        lines.append(emitter_of(schema.columns[j], schema.columns[source]).legend(plain_text(names[source]), most))
    return list(filter(None, lines))


def legend_block(schema: Schema, tested: Iterable[int], feature_names: Sequence[str] | None = None) -> list[str]:
    """The lines to print below a tree or rules; none if they test no score."""
    lines = legends(schema, tested, feature_names)
    return ["", ABOUT_SCORES, *lines] if lines else []


def what_text_gives(schema: Schema, source: int) -> str:
    """Such as "a score of 1,200 words and pieces, tests for 12 words and its length"."""
    recipes = [schema.derived[j].recipe for j in schema.derived_by_source[source]]
    scores = [recipe for recipe in recipes if isinstance(recipe, TextScore)]
    tests = [recipe for recipe in recipes if isinstance(recipe, HasTerm)]
    parts = []
    if scores:
        n_words = len(set[str]().union(*(score.words for score in scores)))
        n_pieces = len(set[str]().union(*(score.pieces for score in scores)))
        terms = f"{n_words + n_pieces:,} words and pieces" if n_pieces else counted(n_words, "word")
        parts.append(f"{'a score' if len(scores) == 1 else f'{len(scores)} scores'} of {terms}")
    if tests:
        noun = "word" if all(test.is_word for test in tests) else "term"
        parts.append(f"{'a test' if len(tests) == 1 else 'tests'} for {counted(len(tests), noun)}")
    parts += [f"its {recipe}" for recipe in recipes if not isinstance(recipe, TextScore | HasTerm)]
    return listed(parts)

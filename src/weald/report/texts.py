"""The columns that were read as text, and what their scores are made of."""

import re
from typing import NamedTuple

from weald.evaluation.baseline.result import Result
from weald.export.legends import MOST_EACH_WAY, legends, what_text_gives
from weald.export.tree_wording import Rules
from weald.learners import FOREST, TREE
from weald.report.phrases import named

_MOST_TEXTS = 10  # on the page
_MOST_NAMED = 3  # in a sentence


class TextSummary(NamedTuple):
    name: str
    gives: str
    legends: list[str]


def text_summaries(result: Result) -> list[TextSummary]:
    """What the forest learned from each text, the most important first."""
    schema = result.models[FOREST.name].schema
    by_name = {schema.names[j]: j for j in schema.texts if j in schema.derived_by_source}
    names = [name for name in dict.fromkeys([*result.importances, *by_name]) if name in by_name][:_MOST_TEXTS]
    return [
        TextSummary(name, what_text_gives(schema, j), legends(schema, schema.derived_by_source[j]))
        for name, j in zip(names, map(by_name.__getitem__, names), strict=True)
    ]


def unbroken(legend: str) -> str:
    """A legend in which no line ends between a term and its points."""
    return re.sub(r" (?=[+-]\d+(,|$))", "\N{NO-BREAK SPACE}", legend)


def read_as_text(result: Result) -> str:
    """Name the columns whose words were learned, if there are any."""
    schema = result.models[FOREST.name].schema
    names = [schema.names[j] for j in schema.texts if j in schema.derived_by_source]
    return f"{named(names, _MOST_NAMED)} read as text" if names else ""


def legends_of(result: Result, name: str, most: int = MOST_EACH_WAY) -> list[str]:
    """What the scores that the tree or the rules test are made of, with the `most` terms that add and subtract."""
    if (model := result.models.get(name)) is None or not model.schema.texts:
        return []
    tested = Rules(model).tested() if name == TREE.name else model.trees.nodes["feature"].tolist()
    return legends(model.schema, tested, most=most)

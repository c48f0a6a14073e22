"""A text's score, words, length and first number in SQL, Python, ONNX and words."""

import inspect
import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import TypeVar

from weald.data import terms
from weald.data.text import FirstNumber, HasTerm, TextLength, TextRecipe, TextScore, missing_texts_of, terms_of
from weald.export.programs.dialects import Dialect
from weald.export.programs.onnx_graph import Graph
from weald.export.programs.python_source import Definitions, literal
from weald.export.recipes import text_onnx
from weald.export.recipes.emitter import Emitter, SourceCode
from weald.export.recipes.text_sql import TextFunctions, text_functions
from weald.export.values import number_text
from weald.wording import counted, plain_text

R = TypeVar("R", bound=TextRecipe)

_MOST_IN_A_ROW = 4  # terms of one text

_CONSTANTS = f"""
PADDING = {terms.PADDING!a}
FOLDING = str.maketrans({terms.UNFOLDED!a}, {terms.FOLDED!a})
SEPARATOR_RANGES = {terms.SEPARATOR_RANGES}
SEPARATORS = {{code: " " for first, last in SEPARATOR_RANGES for code in range(first, last + 1)}}
"""
_POINTS = """
def _points(text, words, pieces, sizes):
    of_words = sum(words.get(word, 0) for word in words_of(text))
    return of_words + sum(pieces.get(piece, 0) for piece in pieces_of(text, sizes))
"""
_FIRST_NUMBER = f"""
def _first_number(text):
    rest = text.lstrip("".join(set(text) - set("0123456789")))
    after = rest.lstrip("0123456789")
    whole = rest[: len(rest) - len(after)]
    decimals = after[1 : 1 + {terms.MOST_DECIMALS}] if after.startswith(".") else ""
    decimals = decimals[: len(decimals) - len(decimals.lstrip("0123456789"))]
    if not 1 <= len(whole) <= {terms.MOST_DIGITS}:
        return float("nan")
    return int(whole + decimals.ljust({terms.MOST_DECIMALS}, "0")) / {10**terms.MOST_DECIMALS}
"""


class TextEmitter(Emitter[R]):
    """Folds the text in each language, and leaves the measuring to its subclasses."""

    def sql(self, dialect: Dialect, source: SourceCode, is_coded: bool) -> str:
        functions = text_functions(dialect)
        return self._sql(functions, functions.folded(source.cell, missing_texts_of(self.source)))

    def python(self, definitions: Definitions, source: SourceCode, is_coded: bool) -> str:
        definitions.carry(_CONSTANTS, inspect.getsource(terms.folded_text), inspect.getsource(terms.words_of))
        missing = definitions.table("MISSING_TEXTS", f"{{{', '.join(map(literal, missing_texts_of(self.source)))}}}")
        return self._python(definitions, f"folded_text(None if _is_blank({source.cell}) else {source.cell}, {missing})")

    def onnx(self, graph: Graph, source: SourceCode) -> str:
        return self._onnx(graph, text_onnx.without_missing(graph, source.cell, missing_texts_of(self.source)))

    def subject(self, source_name: str) -> str:
        return f"{source_name} {plain_text(self.recipe)}"

    def fact(self, source_fact: str, value: float, source_value: float, cell: object) -> str:
        subject = self.subject(plain_text(self.source.name))
        return f"{subject} is missing" if math.isnan(value) else f"{subject} = {number_text(value)}"

    @abstractmethod
    def _sql(self, functions: TextFunctions, text: str) -> str: ...

    @abstractmethod
    def _python(self, definitions: Definitions, text: str) -> str: ...

    @abstractmethod
    def _onnx(self, graph: Graph, text: str) -> str: ...


class ScoreEmitter(TextEmitter[TextScore]):
    def _sql(self, functions: TextFunctions, text: str) -> str:
        tables = (self.recipe.words, True), (self.recipe.pieces, False)
        sums = [functions.sum_of_points(text, points, are_words) for points, are_words in tables if points]
        return f"CAST({' + '.join(sums) or 0} AS DOUBLE PRECISION)"

    def _python(self, definitions: Definitions, text: str) -> str:
        def table(title: str, points: dict[str, int]) -> str:
            pairs = (f"{literal(term)}: {amount}" for term, amount in points.items())
            return definitions.table(title, f"{{{', '.join(pairs)}}}")

        definitions.carry(inspect.getsource(terms.pieces_of), _POINTS)
        words = table("WORDS", self.recipe.words)
        pieces = table("PIECES", self.recipe.pieces)
        return f"_points({text}, {words}, {pieces}, {sorted(self.recipe.piece_sizes)})"

    def _onnx(self, graph: Graph, text: str) -> str:
        weighted = [(text_onnx.term_pattern(word, True), amount) for word, amount in self.recipe.words.items()]
        weighted += [(text_onnx.term_pattern(piece, False), amount) for piece, amount in self.recipe.pieces.items()]
        return text_onnx.sum_of_matches(graph, text, weighted)

    def fact(self, source_fact: str, value: float, source_value: float, cell: object) -> str:
        fact = super().fact(source_fact, value, source_value, cell)
        found = terms_of(terms.folded_text(cell, missing_texts_of(self.source)), self.recipe.piece_sizes)
        own = self._named(found.words, found.pieces)
        own.sort(key=lambda pair: (-abs(pair[1]), pair[0]))
        parts = [f"{term} {amount:+}" for term, amount in own[:_MOST_IN_A_ROW]]
        if rest := own[_MOST_IN_A_ROW:]:
            parts.append(f"{counted(len(rest), 'other')} {sum(amount for _, amount in rest):+}")
        return f"{fact} ({', '.join(parts)})" if parts else fact

    def remark(self, value: float, cell: object, label: str | None) -> str:
        is_for_another = self.recipe.is_one_of_many and self.recipe.label != label
        return "" if is_for_another else self.fact("", value, math.nan, cell)

    def legend(self, source_name: str, most: int) -> str:
        """Such as "url score: paypal +1117, login +840, ..."."""
        by_points = sorted(self._named(self.recipe.words, self.recipe.pieces), key=lambda pair: (-pair[1], pair[0]))
        adding = [pair for pair in by_points[:most] if pair[1] > 0]
        subtracting = [pair for pair in by_points[::-1][:most] if pair[1] < 0]
        parts = [f"{term} {amount:+}" for term, amount in adding + subtracting]
        if n_more := len(by_points) - len(parts):
            parts.append(f"and {n_more:,} more")
        return f"{self.subject(source_name)}: {', '.join(parts) or 'no term has points'}"

    def _named(self, words: Iterable[str], pieces: Iterable[str]) -> list[tuple[str, int]]:
        """Those of these terms that have points. A piece is quoted, since it may hold spaces and signs."""
        named = [(word, self.recipe.words.get(word, 0)) for word in words]
        named += [(f'"{piece}"', self.recipe.pieces.get(piece, 0)) for piece in pieces]
        return [pair for pair in named if pair[1]]


class HasTermEmitter(TextEmitter[HasTerm]):
    def _sql(self, functions: TextFunctions, text: str) -> str:
        test = functions.has_term(text, functions.dialect.text(self.recipe.term), self.recipe.is_word)
        return f"CASE WHEN {test} THEN 1 ELSE 0 END"

    def _python(self, definitions: Definitions, text: str) -> str:
        searched = f"words_of({text})" if self.recipe.is_word else text
        return f"int({literal(self.recipe.term)} in {searched})"

    def _onnx(self, graph: Graph, text: str) -> str:
        pattern = text_onnx.term_pattern(self.recipe.term, self.recipe.is_word)
        return text_onnx.sum_of_matches(graph, text, [(pattern, 1)])

    def subject(self, source_name: str) -> str:
        return source_name

    def sought(self) -> str:
        return str(self.recipe)

    def fact(self, source_fact: str, value: float, source_value: float, cell: object) -> str:
        return f"{plain_text(self.source.name)} {'has' if value else 'lacks'} {self.recipe}"


class LengthEmitter(TextEmitter[TextLength]):
    def _sql(self, functions: TextFunctions, text: str) -> str:
        return f"{functions.dialect.least}(LENGTH({text}), {terms.LONGEST_LENGTH})"

    def _python(self, definitions: Definitions, text: str) -> str:
        return f"min(len({text}), {terms.LONGEST_LENGTH})"

    def _onnx(self, graph: Graph, text: str) -> str:
        return text_onnx.length(graph, text)


class FirstNumberEmitter(TextEmitter[FirstNumber]):
    def _sql(self, functions: TextFunctions, text: str) -> str:
        return functions.first_number(text)

    def _python(self, definitions: Definitions, text: str) -> str:
        definitions.carry(_FIRST_NUMBER)
        return f"_first_number({text})"

    def _onnx(self, graph: Graph, text: str) -> str:
        return text_onnx.first_number(graph, text)

    def subject(self, source_name: str) -> str:
        return f"first number in {source_name}"

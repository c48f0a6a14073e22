"""Which texts have which words and pieces, as a sparse matrix."""

import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from weald.arrays import Array
from weald.data.terms import is_piece, pieces_of, words_of
from weald.data.text import LONGEST_PIECE, MOST_TERMS

FEWEST_HOLDERS = 3  # unrelated rows that must have a term, so that no one person's name is kept

_LONGEST_FOR_PIECES = 100  # characters, on average; longer texts have words enough
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, Japanese and Chinese
_UNSPACED_SHARE = 0.2  # of the characters
_UNSPACED_SIZES = (1, 2)
_WORD_EMPHASIS = 2  # beside its own pieces, a word would otherwise get too few of the points
_GLANCE = 2_000  # texts


@dataclass(frozen=True)
class Vocabulary:
    """Terms are numbered with the words first."""

    words: list[str]
    pieces: list[str]
    piece_sizes: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.words) + len(self.pieces)

    @property
    def is_unspaced(self) -> bool:
        """Whether the script leaves no spaces between words, so that pieces stand in for them."""
        return self.piece_sizes == _UNSPACED_SIZES

    def emphasis(self, bag: csr_array) -> Array:
        """The value that each term has in a regression, where a higher one is shrunk less.

        It grows as the root of the term's inverse document frequency in `bag`.
        """
        n_texts = np.bincount(bag.indices, minlength=len(self))
        rarity = 1 + np.log(bag.shape[0] / n_texts)
        of_words = _WORD_EMPHASIS if self.pieces and not self.is_unspaced else 1
        by_kind = np.repeat([of_words, 1], [len(self.words), len(self.pieces)])
        return np.asarray(by_kind * np.sqrt(rarity / np.average(rarity, weights=n_texts)), np.float32)

    @cached_property
    def _numbers(self) -> tuple[dict[str, int], dict[str, int]]:
        return dict(zip(self.words, count())), dict(zip(self.pieces, count(len(self.words))))

    def bag(self, texts: Sequence[str]) -> csr_array:
        """Folded texts by terms, with 1 where a text has a term."""
        words, pieces = self._numbers
        numbers = array("i")
        ends = array("i", [0])
        for text in texts:
            numbers.extend(map(words.__getitem__, words.keys() & words_of(text)))
            numbers.extend(map(pieces.__getitem__, pieces.keys() & pieces_of(text, self.piece_sizes)))
            ends.append(len(numbers))
        return _as_matrix(numbers, ends, len(self))


def learn_vocabulary(texts: Sequence[str], holders: csr_array, counts_texts: bool) -> tuple[Vocabulary, csr_array]:
    """Find the commonest terms that enough unrelated rows have, and the bag of these distinct, folded texts.

    `holders` is groups of related rows by texts, and is not zero where a group has a text. With `counts_texts`, a term
    must also be in enough different texts: rows that share a whole text may be one person's.
    """
    sizes = _piece_sizes(texts)
    numbering = count().__next__
    words = defaultdict[str, int](numbering)
    pieces = defaultdict[str, int](numbering)
    numbers = array("i")
    ends = array("i", [0])
    for text in texts:
        numbers.extend(map(words.__getitem__, words_of(text)))
        numbers.extend(map(pieces.__getitem__, pieces_of(text, sizes)))
        ends.append(len(numbers))
    bag = _as_matrix(numbers, ends, len(words) + len(pieces))
    n_holders = np.bincount((holders @ bag).indices, minlength=bag.shape[1])
    if counts_texts:
        n_holders = np.minimum(n_holders, np.bincount(bag.indices, minlength=bag.shape[1]))
    ordered = np.sort(n_holders)[::-1]
    fewest = max(FEWEST_HOLDERS, ordered[MOST_TERMS] + 1 if len(ordered) > MOST_TERMS else 0)
    is_kept = (n_holders >= fewest).tolist()

    def kept(terms: dict[str, int]) -> list[str]:
        return sorted(term for term, number in terms.items() if is_kept[number] and is_piece(term))

    vocabulary = Vocabulary(kept(words), kept(pieces), sizes)
    columns = [*map(words.__getitem__, vocabulary.words), *map(pieces.__getitem__, vocabulary.pieces)]
    return vocabulary, bag[:, np.array(columns, np.intp)].sorted_indices()


def _piece_sizes(texts: Sequence[str]) -> tuple[int, ...]:
    glance = texts[:: len(texts) // _GLANCE + 1]
    joined = "".join(glance)
    if len(_UNSPACED.findall(joined)) > _UNSPACED_SHARE * len(joined):
        return _UNSPACED_SIZES
    return (LONGEST_PIECE,) if len(joined) <= _LONGEST_FOR_PIECES * len(glance) else ()


def _as_matrix(numbers: "array[int]", ends: "array[int]", n_terms: int) -> csr_array:
    ones = np.ones(len(numbers), np.float32)
    return csr_array((ones, np.asarray(numbers), np.asarray(ends)), shape=(len(ends) - 1, n_terms))

"""Matching the names and labels that a person types to those in a table."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import polars as pl

from weald.data.labels import meaning
from weald.errors import InputError
from weald.wording import listing

_Item = TypeVar("_Item")
_LONGEST_SYMBOL = 2  # characters, as in a genotype
_MOST_SHORT_WORDS = 3  # that differ only in case; more make an alphabet, whereas y/Y and no/No are careless typing


def plain_name(text: str) -> str:
    """A name or label with one spelling for each accent and for each kind of space."""
    return " ".join(unicodedata.normalize("NFC", text.replace("\ufeff", "")).split())


def folded(text: str) -> str:
    """Text without the differences that a reader overlooks: case, spacing and the width of letters."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def distinct_names(written: Sequence[str]) -> list[str]:
    """Names for a header's cells: c3 for a blank third one, and age_2 for a second age."""
    # polars takes * and ^...$ for patterns, not names.
    wishes = [re.sub(r"^(\*|\^.*\$)$", r"\1_", plain_name(cell)) for cell in written]
    taken = set(wishes)
    uses: Counter[str] = Counter()
    names = []
    for place, wish in enumerate(wishes, 1):
        name = stem = wish or f"c{place}"
        uses[stem] += 1
        if uses[stem] > 1 or not wish:
            while name in taken:
                uses[stem] = max(uses[stem], 2)
                name = f"{stem}_{uses[stem]}"
                if name in taken:
                    uses[stem] += 1
        taken.add(name)
        names.append(name)
    return names


def find_columns(wanted: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
    """Find each wanted name's one column: exactly, else but for case, else but for spaces, - and _."""
    sought = list(wanted)
    free = list(columns)
    found: dict[str, str] = {}
    for key in (str, folded, lambda name: re.sub(r"[ _-]", "", folded(name))):
        if not sought:
            break
        offers = _unique_by(key, free)
        requests = _unique_by(key, sought)
        found |= {name: offers[spelling] for spelling, name in requests.items() if spelling in offers}
        used = set(found.values())
        sought = [name for name in sought if name not in found]
        free = [name for name in free if name not in used]
    return found


def find_column(wanted: str, columns: Sequence[str]) -> str | None:
    return find_columns([wanted], columns).get(wanted)


def near_miss(wanted: str, columns: Sequence[str]) -> str | None:
    spellings = {folded(name): name for name in columns}
    close = difflib.get_close_matches(folded(wanted), spellings, n=1)
    return spellings[close[0]] if close else None


def match_column(wanted: str, columns: Sequence[str], where: str = "the table") -> str:
    """The column that `wanted` means, or an error that suggests the near miss."""
    if (found := find_column(wanted, columns)) is not None:
        return found
    close = near_miss(wanted, columns)
    advice = f"did you mean {close!r}?" if close else f"its columns are {listing(columns)}"
    raise InputError(f"{where} has no column {wanted!r}; {advice}")


def split_names(wanted: str | Iterable[str], columns: Sequence[str]) -> list[str]:
    """The names in "a,b" or ["a", "b,c"]. A column whose own name holds a comma is kept whole."""
    names: list[str] = []
    for item in [wanted] if isinstance(wanted, str) else wanted:
        whole = find_column(item, columns) is not None
        names += [item] if whole else [part.strip() for part in item.split(",") if part.strip()]
    return names


def match_columns(wanted: str | Iterable[str], columns: Sequence[str], where: str = "the table") -> list[str]:
    """The columns that a comma-separated list, or several such lists, means."""
    return list(dict.fromkeys(match_column(name, columns, where) for name in split_names(wanted, columns)))


def find_labels(wanted: Iterable[Any], labels: Sequence[Any]) -> list[int | None]:
    """Find the place of the one label that each of `wanted` means: "Yes" finds "yes", and "1" finds 1 or 1.0."""
    sought = list(wanted)
    found: list[int | None] = [None] * len(sought)
    for key in (str, meaning, lambda label: folded(str(label)).removesuffix("."), _with_point):
        if None not in found:
            break
        offers = _unique_by(lambda place: key(labels[place]), range(len(labels)))  # noqa: B023
        found = [offers.get(key(label)) if place is None else place for label, place in zip(sought, found, strict=True)]
    return found


def find_label(wanted: Any, labels: Sequence[Any]) -> int | None:
    return find_labels([wanted], labels)[0]


def match_label(wanted: Any, labels: Sequence[Any], where: str = "the target") -> int:
    """The position of the label that `wanted` means, or an error that lists the labels."""
    if (found := find_label(wanted, labels)) is None:
        raise InputError(f"{where} has no label {str(wanted)!r}; its labels are {listing(labels)}")
    return found


def tidy_labels(labels: pl.Series) -> pl.Series:
    """Labels with one spelling for each accent, and ordinary spaces for no-break ones."""
    if labels.str.len_bytes().sum() == labels.str.len_chars().sum():  # ASCII
        return labels
    return labels.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)


def unify_labels(labels: pl.Series) -> tuple[pl.Series, dict[str, str]]:
    """Give the commonest spelling to labels that differ only in case, outer spaces or a closing full stop.

    Also returns what was respelled.
    """
    if labels.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return labels, {}
    text = labels.cast(pl.String)
    changed = respellings(text.unique(maintain_order=True), text.unique_counts)
    return text.replace(changed) if changed else labels, changed


def respellings(labels: pl.Series, count: Callable[[], pl.Series]) -> dict[str, str]:
    """What `unify_labels` changes, given the distinct labels and a way to count their rows."""
    keys = labels.str.normalize("NFKC").str.to_lowercase().str.strip_chars().str.strip_suffix(".")
    if keys.drop_nulls().n_unique() == labels.drop_nulls().n_unique():
        return {}
    label = pl.col("label")
    spellings = pl.DataFrame({"label": labels, "key": keys, "count": count()}).drop_nulls()
    spellings = spellings.group_by("label", "key").sum().sort("count", "label", descending=True)
    clashes = spellings.filter(pl.col("key").is_duplicated())
    if _case_matters(clashes["label"].str.strip_chars().unique().to_list(), spellings["key"].n_unique()):
        return {}
    clashes = clashes.select(label, usual=label.first().over("key").str.strip_chars())
    return dict(clashes.filter(label != pl.col("usual")).iter_rows())


def _case_matters(spellings: list[str], meanings: int) -> bool:
    """Whether case is the very information, as in the genotypes AA, Aa and aa, an alphabet or base64."""
    if len({spelling.lower() for spelling in spellings}) == len(spellings):
        return False
    odd = [text for text in spellings if text not in (text.lower(), text.upper(), text.title(), text.capitalize())]
    short = {text.lower() for text in spellings if len(text) <= _LONGEST_SYMBOL}
    return (meanings == 1 and bool(short)) or len(short) > _MOST_SHORT_WORDS or len(odd) > 1


def _unique_by(key: Callable[[Any], Any], items: Iterable[_Item]) -> dict[Any, _Item]:
    """The items by their keys, without those that share one."""
    keyed = [(key(item), item) for item in items]
    uses = Counter(spelling for spelling, _ in keyed)
    return {spelling: item for spelling, item in keyed if uses[spelling] == 1}


def _with_point(label: Any) -> object:
    """A label's meaning, if its comma is a decimal mark."""
    return meaning(re.sub(r"^([+-]?[0-9]+),([0-9]*)$", r"\1.\2", str(label).strip()))

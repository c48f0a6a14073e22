"""When two values are one label. The model, the commands and the exports all go by this rule.

Readers disagree on a cell: TRUE is text to one and a Boolean to another, and 01001 is text, 1001 or 1001.0. So a value
is the label that is spelled as it is or, failing that, the one label that has its meaning.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

_YES_AND_NO = (("yes", "no"), ("y", "n"), ("t", "f"))  # which databases import as Booleans


# Python exports carry this function's source, so it uses nothing else.
def meaning(label: object) -> object:
    """A number for what reads as a number or a Boolean; otherwise the text without outer spaces."""
    text = str(int(label) if isinstance(label, float) and label.is_integer() else label).strip(" ")
    word = text.lower()
    if word in ("true", "false"):
        return float(word == "true")
    if word.replace("e+", "").replace("e-", "").strip("0123456789+-."):  # 1e+05 is a number, and 1E5 a code
        return text
    try:
        return float(text) if abs(float(text)) < 2**53 else text.lstrip("0")  # floats would merge longer ones
    except ValueError:
        return text


# Python exports carry this one too.
def caseless(label: object) -> str:
    """What the spellings that a table's reader joins have in common: Yes, YES and yes. are all yes."""
    return str(label).strip(" ").lower().rstrip(".")


def caseless_spellings(labels: Sequence[Any], missing: Sequence[str]) -> dict[str, int]:
    """Each word's place by its `caseless` form, unless another label or a way to write "missing" has that form too."""
    forms = [caseless(label) for label in labels]
    uses = Counter([*forms, *map(caseless, missing)])
    words = (place for place, label in enumerate(labels) if isinstance(meaning(label), str))
    return {forms[place]: place for place in words if uses[forms[place]] == 1}


def usual_cases(text: str) -> list[str]:
    """The text in each case that people write, for a program that cannot change case itself."""
    return list(dict.fromkeys([text.lower(), text.upper(), text.title(), text.capitalize()]))


def spellings_of(labels: Sequence[Any]) -> dict[Any, int | None]:
    """Each label's place, by the label, its text and its meaning. None for a meaning that several labels have."""
    places: dict[Any, int | None] = {}
    for place, label in enumerate(labels):
        meant = meaning(label)
        forms = [meant, normalize("NFC", meant), normalize("NFD", meant)] if isinstance(meant, str) else [meant]
        for form in forms:
            places[form] = place if places.get(form, place) == place else None
    words = {form.lower(): place for form, place in places.items() if isinstance(form, str)}
    for yes, no in _YES_AND_NO:
        if yes in words and no in words and not {0, 1} & places.keys():
            places |= {1.0: words[yes], 0.0: words[no]}
    places |= {str(label): place for place, label in enumerate(labels)}
    return places | {label: place for place, label in enumerate(labels)}


def distinct_labels(labels: Sequence[Any]) -> tuple[Any, ...]:
    """Make labels text, numbers or Booleans, in the order given. Of those that would print alike, keep the first."""
    by_text: dict[str, Any] = {}
    for label in map(plain_label, labels):
        by_text.setdefault(normalize("NFC", str(label)), label)
    return tuple(by_text.values())


def plain_label(label: Any) -> Any:
    """Make a label text, a number or a Boolean. 1.0 is 1, since one missing value turns integers into floats."""
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label if isinstance(label, str | int | float) else str(label)

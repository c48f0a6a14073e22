"""Numbers and names as a reader wants them."""

import re
import shlex
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from math import floor, isfinite, log10
from os.path import commonprefix
from typing import Any

from weald.evaluation.scores.catalogue import METRICS
from weald.evaluation.scores.intervals import Estimate
from weald.evaluation.scores.metrics import Metrics
from weald.wording import listed, plain_text

TITLES = {name: metric.title for name, metric in METRICS.items()}
UNDEFINED = "undefined"
CODE = "\0"  # brackets a name or an option inside a sentence; `shown` keeps it out of users' text
FOLD = re.compile("\1(.*?)\1(.*?)\1")  # what is shown, and what the page shows on a click
LONGEST_NAME = 200
LONGEST_SENTENCE = 1000

_YEARS = range(1900, 2101)
_DIGITS_OF_A_FLOAT = 17  # tell any two apart


def shown(value: object, limit: int = LONGEST_NAME) -> str:
    """Users' text on one line of bounded length, with control characters spelled out. Both ends are kept."""
    text = str(value)
    text = plain_text(text if len(text) <= 2 * limit else text[:limit] + text[-limit:])
    return text if len(text) <= limit else text[: (limit - 1) // 2] + "…" + text[-(limit // 2) :]


def told_apart(names: Iterable[str], limit: int) -> dict[str, str]:
    """Each name within the limit, keeping the part where it differs from the name that is most like it."""
    whole = {name: plain_text(name) for name in names}
    ordered = ["", *sorted(whole.values()), ""]
    short = {}
    for before, text, after in zip(ordered, ordered[1:], ordered[2:], strict=False):
        shared = max(len(commonprefix([text, other])) for other in (before, after))  # noqa: RUF071
        head = text[: limit // 3].rsplit(" ", 1)[0] + "…"
        word = text.rfind(" ", 0, max(shared - 1, 0)) + 1
        start = word if shared - word <= limit // 3 else shared - 3
        kept = head + text[start:] if len(text) > limit and shared > limit - 6 else text
        short[text] = kept if len(kept) <= limit else kept[: limit - 1] + "…"
    is_clear = len(set(short.values())) == len(short)
    return {name: short[text] if is_clear else shown(name) for name, text in whole.items()}


def code(value: object, limit: int = LONGEST_NAME) -> str:
    return f"{CODE}{shown(value, limit)}{CODE}"


def folded(summary: str, rest: str) -> str:
    return f"\1{summary}\1{rest}\1"


def closed(sentence: str) -> str:
    """Drop what a sentence's folds hide."""
    return FOLD.sub(r"\1", sentence)


def option(flag: str, names: Sequence[str]) -> str:
    """An option that names columns, ready to paste into a shell."""
    return f"{CODE}{flag} {plain_text(shlex.quote(','.join(names)))}{CODE}"


def named(names: Sequence[object], most: int = 4) -> str:
    return some_of([code(name) for name in names], most)


def some_of(texts: Sequence[str], most: int = 4) -> str:
    """As in "a, b and 12 more", with those 12 in a fold."""
    parts = list(texts)
    if len(parts) > most:
        rest = parts[most - 1 :]
        parts[most - 1 :] = [folded(f"{len(rest):,} more", ", ".join(rest))]
    return listed(parts, most)


def percent(share: float | None, digits: int = 1) -> str:
    """Format a share, with more digits where rounding would claim exactly none or exactly all."""
    if share is None:
        return UNDEFINED
    while digits < 4 and share not in (0, 1) and round(100 * share, digits) in (0, 100):
        digits += 1
    return f"{share:.{digits}%}"


def asked_percent(share: float) -> str:
    return f"{share * 100:.6g}%"


def number(value: Any, digits: int = 4) -> str:
    """A cell's value or a score. Whole numbers are exact; others keep a few significant digits."""
    if value is None:
        return UNDEFINED
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, bool) or not isinstance(value, int | float) or not isfinite(value):
        return shown(value)
    comma = "" if int(value) in _YEARS else ","
    if value == round(value) and abs(value) < 1e15:
        return f"{value:z{comma}.0f}"
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits - 1}e}"
    text = f"{value:{comma}.{max(0, digits - 1 - floor(log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def distinct_numbers(values: Iterable[Any], digits: int = 4) -> dict[Any, str]:
    """Format numbers, with as many more digits as it takes for no two to read alike."""
    texts = {value: number(value, digits) for value in values}
    if digits >= _DIGITS_OF_A_FLOAT or len(set(texts.values())) == len(texts):
        return texts
    return distinct_numbers(texts, digits + 1)


def figure(metric: str, value: float | None) -> str:
    style = METRICS[metric].style
    if value is None or style == "amount":
        return number(value)
    if style == "rate":
        return percent(value)
    return f"{value:,}" if style == "count" else f"{value:z.3f}"


def score_phrase(metric: str, score: str) -> str:
    """As in "an AUC of 0.91"."""
    return f"{METRICS[metric].phrase} of {score}"


def alone_gives(metrics: Metrics) -> str:
    """What one column scores by itself, to follow its name."""
    if "concordance" in metrics:
        return f"alone gives a concordance of {figure('concordance', metrics['concordance'])}"
    if "r2" in metrics:
        return f"alone gives an R² of {figure('r2', metrics['r2'])}"
    return f"alone gives an accuracy of {figure('accuracy', metrics['accuracy'])}"


def interval(metric: str, estimate: Estimate | None, compact: bool = False) -> str:
    if estimate is None or not isfinite(estimate.high - estimate.low):
        return ""
    low = figure(metric, estimate.low)
    high = figure(metric, estimate.high)
    if low == high:
        return ""
    if not compact or estimate.low < 0:
        return f"{low} to {high}"
    return f"{low.rstrip('%')}\N{EN DASH}{high.rstrip('%')}"

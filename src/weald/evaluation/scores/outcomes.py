"""Bayes' rule for a detector: from three rates to the whole table of alert against truth."""

from dataclasses import asdict, dataclass
from math import isclose

from weald.errors import InputError, names_keywords
from weald.evaluation.scores.metrics import ratio

Rate = float | str

_MEANINGS = {
    "true_positive": "an alert, and positive",
    "false_positive": "an alert, but negative",
    "false_negative": "no alert, but positive",
    "true_negative": "no alert, and negative",
}


@dataclass(frozen=True)
class Outcomes:
    """The four joint probabilities, which sum to 1. A rate with nothing under it is None."""

    true_positive: float
    false_positive: float
    false_negative: float
    true_negative: float

    @property
    def base_rate(self) -> float:
        return self.true_positive + self.false_negative

    @property
    def alert_rate(self) -> float:
        return self.true_positive + self.false_positive

    @property
    def accuracy(self) -> float:
        return self.true_positive + self.true_negative

    @property
    def precision(self) -> float | None:
        """P(positive | alert)"""
        return ratio(self.true_positive, self.alert_rate)

    @property
    def npv(self) -> float | None:
        """P(negative | no alert)"""
        return ratio(self.true_negative, self.true_negative + self.false_negative)

    @property
    def recall(self) -> float | None:
        """P(alert | positive)"""
        return ratio(self.true_positive, self.base_rate)

    @property
    def specificity(self) -> float | None:
        """P(no alert | negative)"""
        return ratio(self.true_negative, self.true_negative + self.false_positive)

    @property
    def likeliest(self) -> str:
        """The name of the likeliest outcome; outcomes that tie are joined by " or "."""
        probabilities = asdict(self)
        highest = max(probabilities.values())
        return " or ".join(name for name, probability in probabilities.items() if isclose(probability, highest))

    def __str__(self) -> str:
        table = {
            "Alert": (self.true_positive, self.false_positive, self.alert_rate),
            "No alert": (self.false_negative, self.true_negative, self.false_negative + self.true_negative),
            "Total": (self.base_rate, self.false_positive + self.true_negative, 1),
        }
        posteriors = {
            "P(positive | alert)": (self.precision, "precision"),
            "P(negative | no alert)": (self.npv, "negative predictive value"),
            "P(alert | positive)": (self.recall, "recall"),
            "P(no alert | negative)": (self.specificity, "specificity"),
        }
        likeliest = self.likeliest.split(" or ")
        lines = [
            f"{'':8}{'Positive':>13}{'Negative':>13}{'Total':>13}",
            *(f"{name:8}" + "".join(f"{_probability(p):>13}" for p in row) for name, row in table.items()),
            "",
            *(f"{name:24}{_probability(p):>10}   {term}" for name, (p, term) in posteriors.items()),
            "",
            f"Likeliest: {'; or '.join(map(_MEANINGS.__getitem__, likeliest))} "
            f"({_probability(getattr(self, likeliest[0]))})",
        ]
        return "\n".join(lines)


@names_keywords
def outcomes(
    *,
    recall: Rate | None = None,
    specificity: Rate | None = None,
    precision: Rate | None = None,
    npv: Rate | None = None,
    base_rate: Rate | None = None,
    alert_rate: Rate | None = None,
) -> Outcomes:
    """Work out the whole table of alert against truth from three rates, by Bayes' rule.

    Give `recall` and `specificity` with `base_rate` or `alert_rate`; or give `precision`, `npv` and `alert_rate`. A
    rate is a share such as 0.8, or text such as "80%" or "4/5".

    Parameters
    ----------
    recall : float, str or None, default=None
        Of the positives, the share that gets an alert.
    specificity : float, str or None, default=None
        Of the negatives, the share that gets no alert.
    precision : float, str or None, default=None
        Of the alerts, the share that is positive.
    npv : float, str or None, default=None
        Of the cases with no alert, the share that is negative (the negative predictive value).
    base_rate : float, str or None, default=None
        The share of all cases that is positive.
    alert_rate : float, str or None, default=None
        The share of all cases that gets an alert.

    Returns
    -------
    Outcomes
        It has the shares `true_positive`, `false_positive`, `false_negative` and `true_negative`, all six rates,
        `accuracy`, and the name of the `likeliest` outcome. It prints as a table.

    Examples
    --------
    >>> import weald
    >>> round(weald.outcomes(recall="80%", specificity="90%", base_rate="1%").precision, 3)
    0.075
    """
    given = {
        "recall": recall,
        "specificity": specificity,
        "precision": precision,
        "npv": npv,
        "base-rate": base_rate,
        "alert-rate": alert_rate,
    }
    rates = {name: parse_rate(rate, f"--{name}") for name, rate in given.items() if rate is not None}
    match list(rates):
        case ["recall", "specificity", "base-rate"]:
            return _from_truth(*rates.values())
        case ["recall", "specificity", "alert-rate"]:
            return _from_truth(rates["recall"], rates["specificity"], _base_rate(*rates.values()))
        case ["precision", "npv", "alert-rate"]:
            return _from_alerts(*rates.values())
    raise InputError(
        "give --recall and --specificity with one of --base-rate and --alert-rate, "
        "or give --precision, --npv and --alert-rate"
    )


def parse_rate(rate: Rate, option: str) -> float:
    """A share between 0 and 1 from 0.01, "0.01", "1%" or "1/100"."""
    text = str(rate).strip()
    top, _, bottom = text.removesuffix("%").partition("/")
    try:
        share = float(top) / float(bottom or 1) / (100 if text.endswith("%") else 1)
    except (ValueError, ZeroDivisionError):
        share = float("nan")
    if not 0 <= share <= 1:
        raise InputError(f"{option} must lie between 0 and 1, written like 0.05, 5% or 1/20, not {text!r}")
    return share


def _probability(share: float | None) -> str:
    if share is None:
        return "undefined"
    is_near_an_end = 0 < min(share, 1 - share) < 0.0005
    return f"{share:.8f}".rstrip("0") if is_near_an_end else f"{share:.4f}"


def _from_truth(recall: float, specificity: float, base_rate: float) -> Outcomes:
    negatives = 1 - base_rate
    return Outcomes(
        base_rate * recall, negatives * (1 - specificity), base_rate * (1 - recall), negatives * specificity
    )


def _from_alerts(precision: float, npv: float, alert_rate: float) -> Outcomes:
    quiet = 1 - alert_rate
    return Outcomes(alert_rate * precision, alert_rate * (1 - precision), quiet * (1 - npv), quiet * npv)


def _base_rate(recall: float, specificity: float, alert_rate: float) -> float:
    """Solve alert_rate = base_rate * recall + (1 - base_rate) * false_alarms."""
    false_alarms = 1 - specificity
    low, high = sorted((false_alarms, recall))
    if not low - 1e-12 <= alert_rate <= high + 1e-12:
        raise InputError(
            f"impossible: with recall {recall * 100:g}% and specificity {specificity * 100:g}%, the alert "
            f"rate lies between {low * 100:g}% and {high * 100:g}%, so it cannot be {alert_rate * 100:g}%"
        )
    if high - low < 1e-12:
        raise InputError(
            "these alerts are as common with the condition as without it, so the alert rate says nothing "
            "about how common it is; give --base-rate instead"
        )
    return min(1.0, max(0.0, (alert_rate - false_alarms) / (recall - false_alarms)))

"""weald outcomes: what an alert means."""

from typing import Annotated

from weald.cli.terminal import option
from weald.evaluation.scores.outcomes import outcomes


def run(
    recall: Annotated[
        str | None, option("Of the positives, the share that gets an alert.", "RATE", "--recall", "--sensitivity")
    ] = None,
    specificity: Annotated[str | None, option("Of the negatives, the share that gets no alert.", "RATE")] = None,
    precision: Annotated[str | None, option("Of the alerts, the share that is positive.", "RATE")] = None,
    npv: Annotated[str | None, option("Of the cases with no alert, the share that is negative.", "RATE")] = None,
    base_rate: Annotated[str | None, option("The share of all cases that is positive.", "RATE")] = None,
    alert_rate: Annotated[str | None, option("The share of all cases that gets an alert.", "RATE")] = None,
) -> None:
    """Work out the confusion matrix, and every rate that follows, from three rates, written as 80%, 0.8 or 4/5.

    \b
    Examples:
      weald outcomes --recall 80% --specificity 90% --base-rate 1%
      weald outcomes --recall 80% --specificity 90% --alert-rate 30%
      weald outcomes --precision 80% --npv 90% --alert-rate 30%
    """
    print(outcomes(**locals()))

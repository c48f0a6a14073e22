"""weald outcomes: what an alert means."""

from typing import Annotated, Any

import typer

from weald.evaluation.scores.outcomes import outcomes


def _rate(text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar="RATE", help=text, show_default=False)


def run(
    recall: Annotated[
        str | None, _rate("Of the positives, the share that gets an alert.", "--recall", "--sensitivity")
    ] = None,
    specificity: Annotated[str | None, _rate("Of the negatives, the share that gets no alert.")] = None,
    precision: Annotated[str | None, _rate("Of the alerts, the share that is positive.")] = None,
    npv: Annotated[str | None, _rate("Of the cases with no alert, the share that is negative.")] = None,
    base_rate: Annotated[str | None, _rate("The share of all cases that is positive.")] = None,
    alert_rate: Annotated[str | None, _rate("The share of all cases that gets an alert.")] = None,
) -> None:
    """Work out the whole table of alert against truth from three rates, written as 80%, 0.8 or 4/5.

    \b
    Examples:
      weald outcomes --recall 80% --specificity 90% --base-rate 1%
      weald outcomes --recall 80% --specificity 90% --alert-rate 30%
      weald outcomes --precision 80% --npv 90% --alert-rate 30%
    """
    print(
        outcomes(
            recall=recall,
            specificity=specificity,
            precision=precision,
            npv=npv,
            base_rate=base_rate,
            alert_rate=alert_rate,
        )
    )

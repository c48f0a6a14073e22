"""The options that say how long each row was followed, for the time to an event."""

from typing import Annotated

from weald.cli.terminal import option

Duration = Annotated[str | None, option("For survival: the time to the event, or to censoring.", "COL", "--duration")]
Entry = Annotated[str | None, option("For survival: the time from which a row was observed.", "COL", "--entry")]
Horizon = Annotated[float | None, option("The time by which to give the probability of the event.", "T", "--horizon")]
Horizons = Annotated[
    list[float] | None, option("Give the probability of the event by this time; repeatable.", "T", "--horizon")
]

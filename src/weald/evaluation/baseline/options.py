"""The choices that shape a baseline run."""

from collections.abc import Sequence
from dataclasses import dataclass

from weald.errors import InputError
from weald.evaluation.scores.outcomes import parse_rate
from weald.evaluation.target import Positive

MAX_FOLDS = 100
REFERENCES = ("linear", "perceptron")
_NOT_FOR_A_FOLLOW_UP = ("task", "max_fpr", "base_rate", "tune", "log_target", "also")


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is a keyword of `weald.baseline` and an option of the command. A rate may be text, as "1%"."""

    target: str | None = None
    positive: Positive = None
    task: str | None = None
    duration: str | None = None
    entry: str | None = None
    horizon: float | None = None
    drop: str | Sequence[str] = ()
    keep: str | Sequence[str] = ()
    text: str | Sequence[str] = ()
    time: str | None = None
    group: str | None = None
    by: str | None = None
    folds: int | None = None
    test_size: float | None = None
    max_fpr: float | None = None
    base_rate: float | None = None
    tune: bool = False
    metric: str | None = None
    log_target: bool = False
    also: str | Sequence[str] = ()
    plain: bool = False
    impute: str | None = None
    seed: int = 42
    n_jobs: int = -1

    def __post_init__(self) -> None:
        for name in "test_size", "max_fpr", "base_rate":
            if (rate := getattr(self, name)) is not None:
                if not 0 < (share := parse_rate(rate, flag(name))) < 1:
                    raise InputError(f"{flag(name)} must be above 0 and below 100%, not {share:.0%}")
                object.__setattr__(self, name, share)
        if self.impute not in (None, "median"):
            raise InputError(f"--impute takes 'median', not {self.impute!r}")
        if unknown := [name for name in self.references if name not in REFERENCES]:
            raise InputError(f"--also takes 'perceptron' or 'linear', not {unknown[0]!r}")
        if self.folds is not None and not 2 <= self.folds <= MAX_FOLDS:
            raise InputError(f"--folds must be from 2 to {MAX_FOLDS}, not {self.folds}")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"--seed must be from 0 to {2**32 - 1}, not {self.seed}")
        if self.n_jobs == 0:
            raise InputError("--jobs must be at least 1, or -1 for one thread a core")
        self._check_follow_up()
        if self.time is not None:
            self.refuse_beside("--time", "group", "folds")
        if self.folds is not None:
            self.refuse_beside("--folds", "test_size")

    def _check_follow_up(self) -> None:
        if self.duration is None:
            if stray := [name for name in ("entry", "horizon") if getattr(self, name) is not None]:
                raise InputError(f"{flag(stray[0])} is for the time to an event; name that time with --duration")
        elif self.target is None:
            raise InputError("--duration needs --target, the column that says whether the event happened")
        elif stray := [name for name in _NOT_FOR_A_FOLLOW_UP if getattr(self, name)]:
            raise InputError(f"{flag(stray[0])} is not for the time to an event; leave out either it or --duration")

    @property
    def references(self) -> list[str]:
        """The models that --also names."""
        texts = [self.also] if isinstance(self.also, str) else self.also or []
        return [name.strip() for text in texts for name in text.split(",")]

    def refuse_beside(self, given: str, *others: str) -> None:
        for other in others:
            if getattr(self, other) is not None:
                raise InputError(f"{given} and {flag(other)} split the rows in different ways; choose one")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")

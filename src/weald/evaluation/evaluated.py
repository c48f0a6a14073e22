"""What scoring a saved model on a table found."""

from dataclasses import dataclass

from weald.evaluation.baseline.scoring import HeldOut
from weald.evaluation.scores.calibration import Calibration, Lean
from weald.evaluation.scores.survival import HorizonCalibration
from weald.evaluation.shift import Shift
from weald.evaluation.target import TargetColumn
from weald.model.model import Model
from weald.model.rule_list import RuleCounts


@dataclass(frozen=True)
class Evaluated:
    model: Model
    truth: TargetColumn
    scored: HeldOut
    by: str | None  # the column of --by
    groups: dict[str, HeldOut]  # for each of its values
    shifts: list[Shift]
    lean: Lean | None
    calibration: Calibration | None
    rule_counts: RuleCounts | None  # on these rows
    horizon_calibration: HorizonCalibration | None = None  # of a survival model

"""The folder that a baseline is saved into, where only an earlier run's files may be replaced."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from weald.errors import InputError
from weald.evaluation.baseline.contenders import wanted_learners
from weald.evaluation.baseline.options import Options
from weald.files import PathLike, check_output
from weald.learners import LEARNERS
from weald.report.records import metrics_json
from weald.wording import listing

FOLDER = "weald-baseline"
REPORT = "report.html"
METRICS = "metrics.json"
PREDICTIONS = "predictions.csv"


def output_names(options: Options) -> list[str]:
    models = [learner.name for learner in wanted_learners(options)]
    return [REPORT, METRICS, PREDICTIONS, *(f"{name}.weald" for name in models)]


def checksums(contents: Mapping[str, bytes]) -> dict[str, str]:
    """What metrics.json records of the other files, so that a later run can tell them from the user's own."""
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


def own_checksum(metrics: Mapping[str, Any]) -> str:
    """What metrics.json records of all its other entries."""
    others = {key: value for key, value in metrics.items() if key != "checksum"}
    return hashlib.sha256(metrics_json(others).encode()).hexdigest()


def check_folder(folder: Path, inputs: Sequence[PathLike], options: Options, force: bool = False) -> None:
    """Refuse a folder that cannot be made, or where an input or any other file of the user's would be replaced."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file; name a folder to write the results into")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write into {nearest}; name another folder")
    present = [folder / name for name in output_names(options) if (folder / name).exists()]
    for path in present:
        check_output(path, inputs)
    if force:
        return
    earlier = _earlier_metrics(folder / METRICS)
    if own := [path.name for path in present if not (earlier and _is_from_run(path, earlier))]:
        raise InputError(
            f"{folder} holds {listing(own)}, which no earlier baseline wrote or which changed since; "
            "name another folder, or pass --force to replace what is there"
        )


def earlier_models(folder: Path) -> list[Path]:
    """The models that the last run wrote, and that have not changed since."""
    earlier = _earlier_metrics(folder / METRICS) or {}
    paths = [folder / f"{name}.weald" for name in LEARNERS]
    return [path for path in paths if earlier and _is_from_run(path, earlier)]


def _earlier_metrics(path: Path) -> dict[str, Any] | None:
    try:
        metrics = json.loads(path.read_bytes()) if path.is_file() else {}
        return metrics if "weald" in metrics["versions"] and metrics["command"].startswith("weald") else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _is_from_run(path: Path, metrics: dict[str, Any]) -> bool:
    if path.name == METRICS:
        return "checksum" not in metrics or metrics["checksum"] == own_checksum(metrics)  # 0.3.0 wrote none
    return path.is_file() and checksums({path.name: path.read_bytes()}).items() <= metrics.get("outputs", {}).items()

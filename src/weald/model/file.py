"""The .weald file: a zip of one JSON description and plain arrays. docs/model-files.md sets it out."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import asdict, fields, replace
from itertools import chain
from pathlib import Path
from typing import Any, get_args

import numpy as np

from weald import __version__
from weald.arrays import Array
from weald.data.conventions import ReadConventions
from weald.data.derived import RECIPES
from weald.data.schema import Column, Derived, Kind, Schema
from weald.data.summary import TrainingSummary
from weald.data.tasks import TASKS
from weald.data.zones import NO_ZONE, is_zone
from weald.errors import InputError
from weald.files import PathLike, check_unpacked, write_atomically
from weald.learners import LEARNERS
from weald.model.criteria import CRITERIA, CRITERION_CODES
from weald.model.hazard import BaselineHazard
from weald.model.interval import Spread
from weald.model.merge import Comparison, Members, Merge
from weald.model.model import Model, as_model
from weald.model.output import Link, Output
from weald.model.rule_list import RuleCounts
from weald.model.storage.archive import add_member
from weald.model.storage.checks import check_model, require
from weald.model.storage.packing import pack_trees, threads_for, unpack_trees
from weald.model.trees import Trees

FORMAT = "weald"
VERSION = 4
_DESCRIPTION = "model.json"
_SUMMARY = "summary.json"
_HAZARD = "hazard.json"
_SPREAD = "spread/"  # the folder of the trees that give intervals
_DIGEST = 64  # hexadecimal digits of SHA-256, which end the file as the zip's comment
_LABEL = (str, int, float)
# What the zip, JSON and NumPy readers raise at bytes that are not what they should be.
_FAULTS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(ValueError, LookupError, TypeError, ArithmeticError),
)


class ModelFileError(InputError):
    """A file that is not a whole and sound model which this version of weald can read."""


def save(model: Any, path: PathLike, *, n_jobs: int | None = -1) -> None:
    """Write a model to a .weald file. The file is written whole or not at all.

    Parameters
    ----------
    model : fitted estimator or Model
        One of weald's estimators, or what `load` returns.
    path : str or path
        The file to write. One that is already there is replaced.
    n_jobs : int or None, default=-1
        The number of threads; -1 is one for each core. It never changes the result.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> weald.save(tree, "tree.weald")
    """
    write_atomically(Path(path).expanduser(), to_bytes(model, n_jobs))


def to_bytes(model: Any, n_jobs: int | None = -1) -> bytes:
    """Serialise a model: the bytes that `save` writes."""
    model = as_model(model)
    description = _describe(model) | {"habits": model.conventions.to_json()}
    n_threads = threads_for(len(model.trees.nodes), n_jobs)
    arrays = pack_trees(model.trees, n_threads)
    if spread := model.spread:
        description["spread"] = {"errors": spread.errors, "lowest": spread.lowest, "highest": spread.highest}
        arrays = chain(arrays, ((_SPREAD + name, content) for name, content in pack_trees(spread.trees, n_threads)))
    members = {_DESCRIPTION: json.dumps(description, indent=1).encode()}
    if model.summary:
        members[_SUMMARY] = json.dumps(model.summary.to_json()).encode()
    if model.hazard:
        members[_HAZARD] = json.dumps(model.hazard.to_json()).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = bytes(_DIGEST)
        for name, content in chain(members.items(), arrays):
            add_member(archive, buffer, name, content, n_threads)
    with buffer.getbuffer() as content_view:
        content_view[-_DIGEST:] = _digest(content_view)
    return buffer.getvalue()


def load(path: PathLike, *, n_jobs: int | None = -1) -> Model:
    """Read a .weald file. It holds no code, and a damaged one raises an `InputError`.

    Parameters
    ----------
    path : str or path
        A file that `save`, `weald fit` or `weald baseline` wrote.
    n_jobs : int or None, default=-1
        The number of threads; -1 is one for each core. It never changes the result.

    Returns
    -------
    Model
        It predicts, and can be explained and exported. `as_estimator` makes it a scikit-learn estimator.

    Examples
    --------
    >>> import weald
    >>> X = [[1], [2], [7], [8]]
    >>> y = ["low", "low", "high", "high"]
    >>> tree = weald.DecisionTreeClassifier().fit(X, y)
    >>> weald.save(tree, "tree.weald")
    >>> weald.load("tree.weald").predict([[7]]).tolist()
    ['high']
    """
    with open(Path(path).expanduser(), "rb") as stream:
        if (content := stream.read(4)) != b"PK\x03\x04":
            raise ModelFileError(f"{path} is not a weald model; `weald fit` and `weald.save` write one")
        content += stream.read()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_unpacked(sum(member.file_size for member in archive.infolist()), len(content), path)
            description = _description(archive, path)
            is_bare = not archive.comment and content.endswith(b"\0\0")  # as another tool would zip it
            require(is_bare or content[-_DIGEST:] == _digest(content), "its checksum is wrong")
            model = _model(description, archive, n_jobs)
            if _SUMMARY in archive.namelist():
                summary = TrainingSummary.from_json(json.loads(_member(archive, _SUMMARY)), model.schema)
                model = replace(model, summary=summary)
            if _HAZARD in archive.namelist():
                model = replace(model, hazard=BaselineHazard.from_json(json.loads(_member(archive, _HAZARD))))
        check_model(model, n_jobs)
    except InputError as error:
        raise ModelFileError(str(error)) from None
    except _FAULTS as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelFileError(f"{path} is cut short or damaged ({reason}); copy or train it again") from None
    return model


def _digest(content: bytes | memoryview) -> bytes:
    return hashlib.sha256(memoryview(content)[:-_DIGEST]).hexdigest().encode()


def _describe(model: Model) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"weald {__version__}",
        "kind": model.kind,
        "task": model.task,
        "output": _describe_output(model.output),
        "criterion": CRITERIA[model.trees.criterion].name,
        "target": model.target,
        "outputs": int(model.trees.n_outputs),
        "classes": [_describe_classes(classes) for classes in model.classes_by_output],
        "positive": None if model.positive is None else int(model.positive),
        "merge": model.merge and model.merge._asdict(),
        "threshold": None if model.threshold is None else float(model.threshold),
        "is_weighted": model.is_weighted,
        "class_weights": list(model.class_weights),
        "rules": model.rule_counts and asdict(model.rule_counts),
        "settings": model.settings,
        "is_named": model.schema.is_named,
        "columns": [_describe_column(column) for column in model.schema.columns],
    }


def _describe_column(column: Column) -> dict[str, Any]:
    """Describe a column, leaving out what is as usual."""
    record: dict[str, Any] = {"name": column.name, "kind": column.kind, "categories": _plain(column.categories)}
    if column.is_ordered:
        record["is_ordered"] = True
    if column.new_code is not None:
        record["new_code"] = column.new_code
    if column.zone:
        record["zone"] = column.zone
    if not column.is_feature:
        record["is_feature"] = False
    if derived := column.derived:
        record[derived.recipe.key] = {"source": derived.source, **asdict(derived.recipe)}
    return record


def _describe_output(output: Output) -> dict[str, Any]:
    """Describe an output. JSON has no infinity, so a side with no bound is null."""
    bounds = output.bounds and [float(bound) if math.isfinite(bound) else None for bound in output.bounds]
    return asdict(output) | {"bounds": bounds}


def _describe_classes(classes: Array) -> dict[str, Any]:
    return {"dtype": "str" if classes.dtype.kind == "U" else classes.dtype.name, "labels": _plain(classes)}


def _plain(labels: Any) -> list[Any]:
    plain = [label.item() if isinstance(label, np.number | np.bool_) else label for label in labels]
    if odd := [label for label in plain if not isinstance(label, _LABEL)]:
        raise InputError(f"a model file holds labels that are text, numbers or booleans, not {odd[0]!r}")
    return plain


def _description(archive: zipfile.ZipFile, path: PathLike) -> dict[str, Any]:
    description = json.loads(_member(archive, _DESCRIPTION)) if _DESCRIPTION in archive.namelist() else None
    if not isinstance(description, dict) or description.get("format") != FORMAT:
        raise InputError(f"{path} is a zip file but not a weald model, or a damaged one")
    if (version := _typed(description, "version", int)) > VERSION:
        raise InputError(
            f"{path} is in version {version} of the model format, which is newer than weald {__version__} "
            "reads; upgrade weald"
        )
    require(version >= 1, "its version is unknown")  # version 1 is version 2 with no record shared
    return description


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), f"{name} is oddly compressed")
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)  # never more than was declared, and checked against the limit


def _model(description: dict[str, Any], archive: zipfile.ZipFile, n_jobs: int | None) -> Model:
    columns = _columns(_typed(description, "columns", list))
    classes = tuple(map(_classes, _typed(description, "classes", list)))
    n_outputs = _typed(description, "outputs", int)
    require(n_outputs > 0 and len(classes) in (0, n_outputs), "its outputs and classes disagree")
    trees = unpack_trees(
        lambda name: _member(archive, name),
        description["version"],
        n_jobs,
        criterion=CRITERION_CODES[description["criterion"]],
        n_features=len(columns),
        n_outputs=n_outputs,
        n_values=sum(map(len, classes)) or n_outputs,
    )
    if description["version"] < 3:
        description = description | _new_in_version_3(description, trees)
    return Model(
        schema=Schema(columns, _typed(description, "is_named", bool)),
        trees=trees,
        kind=_one_of(description, "kind", LEARNERS),
        task=TASKS[_one_of(description, "task", TASKS)],
        output=_output(description["output"]),
        classes_by_output=classes,
        target=_typed(description, "target", str, type(None)),
        positive=_typed(description, "positive", int, type(None)),
        merge=_merge(description, classes),
        threshold=_typed(description, "threshold", float, int, type(None)),
        is_weighted=_typed(description, "is_weighted", bool, type(None)),
        class_weights=tuple(map(float, description["class_weights"])),
        rule_counts=_rule_counts(description.get("rules")),
        settings=_typed(description, "settings", dict) if "settings" in description else {},
        conventions=ReadConventions.from_json(_typed(description, "habits", dict)),
        spread=_spread(description["spread"], archive, len(columns), n_jobs) if "spread" in description else None,
    )


def _new_in_version_3(description: dict[str, Any], trees: Trees) -> dict[str, Any]:
    """Fill in what an older file leaves unsaid. Weights show only in a single tree's leaves."""
    is_forest = _typed(description, "is_forest", bool)
    return {
        "kind": "forest" if is_forest else "tree",
        "task": "classification" if description["classes"] else "regression",
        "output": asdict(Output(divisor=len(trees))),
        "is_weighted": None if is_forest else not np.array_equal(trees.leaf_weights, trees.leaf_rows),
        "class_weights": [],
    }


def _output(record: Any) -> Output:
    divisor = float(_typed(record, "divisor", float, int))
    bias = tuple(map(float, record["bias"]))
    return Output(divisor, bias, _one_of(record, "link", get_args(Link)), _bounds(record.get("bounds")))


def _bounds(pair: Any) -> tuple[float, float] | None:
    if pair is None:
        return None
    lowest, highest = pair
    return (
        -math.inf if lowest is None else float(lowest),
        math.inf if highest is None else float(highest),
    )


def _spread(record: Any, archive: zipfile.ZipFile, n_features: int, n_jobs: int | None) -> Spread:
    shape = {"criterion": CRITERION_CODES["squared_error"], "n_features": n_features, "n_outputs": 2, "n_values": 2}
    trees = unpack_trees(lambda name: _member(archive, _SPREAD + name), VERSION, n_jobs, **shape)
    errors = tuple(map(float, _typed(record, "errors", list)))
    lowest = float(_typed(record, "lowest", float, int))
    highest = float(_typed(record, "highest", float, int))
    return Spread(trees, errors, lowest, highest)


def _rule_counts(record: Any) -> RuleCounts | None:
    if record is None:
        return None
    return RuleCounts(
        max_fpr=_typed(record, "max_fpr", float),
        n_positives=_typed(record, "n_positives", int),
        n_negatives=_typed(record, "n_negatives", int),
        caught=tuple(map(int, _typed(record, "caught", list))),
        false_alarms=tuple(map(int, _typed(record, "false_alarms", list))),
    )


def _one_of(record: Any, key: str, choices: Iterable[str]) -> Any:
    require(record[key] in tuple(choices), f"its {key} {record[key]!r} is unknown")
    return record[key]


def _typed(record: Any, key: str, *types: type) -> Any:
    require(type(record[key]) in types, f"{key!r} is of the wrong type")
    return record[key]


def _labels(record: Any, key: str) -> list[Any]:
    labels: list[Any] = _typed(record, key, list)
    require(all(isinstance(label, _LABEL) for label in labels), "a label is neither text nor a number")
    require(len(set(labels)) == len(labels), "a label is repeated")
    return labels


def _columns(records: list[Any]) -> tuple[Column, ...]:
    zones = {j: _zone(record) for j, record in enumerate(records) if "zone" in record}
    parts = [record["part"] for record in records if "part" in record]
    zones |= {part["source"]: "UTC" for part in parts if part.get("is_utc")}  # in version 3
    return tuple(_column(record, j, zones) for j, record in enumerate(records))


def _column(record: Any, j: int, zones: dict[int, str]) -> Column:
    return Column(
        name=_typed(record, "name", str),
        kind=_one_of(record, "kind", get_args(Kind)),
        categories=tuple(_labels(record, "categories")),
        is_ordered="is_ordered" in record and _typed(record, "is_ordered", bool),
        derived=_derived(record),
        is_feature="is_feature" not in record or _typed(record, "is_feature", bool),
        zone=zones.get(j),
        new_code=_typed(record, "new_code", int) if "new_code" in record else None,
    )


def _zone(record: Any) -> str:
    zone: str = _typed(record, "zone", str)
    require(zone == NO_ZONE or record["kind"] == "datetime", "a column with no clock has a time zone")
    if zone != NO_ZONE and not is_zone(zone):
        raise InputError(f"the model needs the time zone {zone!r}, which Python does not know; pip install -U tzdata")
    return zone


def _derived(column: Any) -> Derived | None:
    """Read a column's source and recipe. `check_model` then asks the recipe whether its fields are sound."""
    for key, recipe in RECIPES.items():
        if key in column:
            record = column[key]
            settings = {field.name: record[field.name] for field in fields(recipe)}
            return Derived(_typed(record, "source", int), recipe(**settings))
    return None


def _classes(record: Any) -> Array:
    labels = _labels(record, "labels")
    name = _typed(record, "dtype", str)
    require(len(labels) > 0 and name in np.sctypeDict, "its classes are malformed")
    require(np.dtype(name).kind in "biufUO", "its classes are of no known type")
    longest = max(len(str(label)) for label in labels)
    check_unpacked(np.dtype("U1").itemsize * len(labels) * longest, 0, "the list of classes")
    classes = np.array(labels, dtype=name)
    require(classes.tolist() == labels, "its classes are not of their declared type")
    return classes


def _merge(description: dict[str, Any], classes: tuple[Array, ...]) -> Merge | None:
    if (positive := description["positive"]) not in (0, 1):
        return None
    if "merge" not in description:  # before version 3, only the classes' names told
        name = str(classes[0][positive])
        rest = str(classes[0][1 - positive])
        labels = tuple(label.strip() for label in name.split(","))
        return Comparison.parse(name) or Members(labels, None if rest == f"not {name}" else rest)
    if (record := _typed(description, "merge", dict, type(None))) is None:
        return None
    if "labels" in record:
        return Members(tuple(map(str, _labels(record, "labels"))), _typed(record, "rest", str, type(None)))
    comparison = Comparison.parse(_typed(record, "operator", str) + _typed(record, "bound", str))
    require(comparison is not None, "its comparison is malformed")
    return comparison

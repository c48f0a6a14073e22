"""A model as the JSON description of a .weald file, and back, with every field checked."""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from typing import Any, get_args

import numpy as np

from weald import __version__
from weald.arrays import Array
from weald.data.conventions import ReadConventions
from weald.data.derived import RECIPES
from weald.data.schema import Column, Derived, Kind, Schema
from weald.data.tasks import TASKS
from weald.data.zones import NO_ZONE, is_zone
from weald.errors import InputError
from weald.files import check_unpacked
from weald.learners import LEARNERS
from weald.model.criteria import CRITERIA, CRITERION_CODES
from weald.model.interval import Spread
from weald.model.merge import Comparison, Members, Merge
from weald.model.model import Model
from weald.model.output import Link, Output
from weald.model.rule_list import RuleCounts
from weald.model.storage.checks import require
from weald.model.storage.packing import unpack_trees
from weald.model.trees import Trees

FORMAT = "weald"
VERSION = 4
SPREAD = "spread/"  # the folder of the trees that give intervals
_LABEL = (str, int, float)

ReadMember = Callable[[str], bytes]  # a member of the file, by its name


def describe(model: Model) -> dict[str, Any]:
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


def described_model(description: dict[str, Any], read: ReadMember, n_jobs: int | None) -> Model:
    columns = _columns(typed(description, "columns", list))
    classes = tuple(map(_classes, typed(description, "classes", list)))
    n_outputs = typed(description, "outputs", int)
    require(n_outputs > 0 and len(classes) in (0, n_outputs), "its outputs and classes disagree")
    trees = unpack_trees(
        read,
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
        schema=Schema(columns, typed(description, "is_named", bool)),
        trees=trees,
        kind=_one_of(description, "kind", LEARNERS),
        task=TASKS[_one_of(description, "task", TASKS)],
        output=_output(description["output"]),
        classes_by_output=classes,
        target=typed(description, "target", str, type(None)),
        positive=typed(description, "positive", int, type(None)),
        merge=_merge(description, classes),
        threshold=typed(description, "threshold", float, int, type(None)),
        is_weighted=typed(description, "is_weighted", bool, type(None)),
        class_weights=tuple(map(float, description["class_weights"])),
        rule_counts=_rule_counts(description.get("rules")),
        settings=typed(description, "settings", dict) if "settings" in description else {},
        conventions=ReadConventions.from_json(typed(description, "habits", dict)),
        spread=_spread(description["spread"], read, len(columns), n_jobs) if "spread" in description else None,
    )


def _new_in_version_3(description: dict[str, Any], trees: Trees) -> dict[str, Any]:
    """Fill in what an older file leaves unsaid. Weights show only in a single tree's leaves."""
    is_forest = typed(description, "is_forest", bool)
    return {
        "kind": "forest" if is_forest else "tree",
        "task": "classification" if description["classes"] else "regression",
        "output": asdict(Output(divisor=len(trees))),
        "is_weighted": None if is_forest else not np.array_equal(trees.leaf_weights, trees.leaf_rows),
        "class_weights": [],
    }


def _output(record: Any) -> Output:
    divisor = float(typed(record, "divisor", float, int))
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


def _spread(record: Any, read: ReadMember, n_features: int, n_jobs: int | None) -> Spread:
    shape = {"criterion": CRITERION_CODES["squared_error"], "n_features": n_features, "n_outputs": 2, "n_values": 2}
    trees = unpack_trees(lambda name: read(SPREAD + name), VERSION, n_jobs, **shape)
    errors = tuple(map(float, typed(record, "errors", list)))
    lowest = float(typed(record, "lowest", float, int))
    highest = float(typed(record, "highest", float, int))
    return Spread(trees, errors, lowest, highest)


def _rule_counts(record: Any) -> RuleCounts | None:
    if record is None:
        return None
    return RuleCounts(
        max_fpr=typed(record, "max_fpr", float),
        n_positives=typed(record, "n_positives", int),
        n_negatives=typed(record, "n_negatives", int),
        caught=tuple(map(int, typed(record, "caught", list))),
        false_alarms=tuple(map(int, typed(record, "false_alarms", list))),
    )


def _one_of(record: Any, key: str, choices: Iterable[str]) -> Any:
    require(record[key] in tuple(choices), f"its {key} {record[key]!r} is unknown")
    return record[key]


def typed(record: Any, key: str, *types: type) -> Any:
    require(type(record[key]) in types, f"{key!r} is of the wrong type")
    return record[key]


def _labels(record: Any, key: str) -> list[Any]:
    labels: list[Any] = typed(record, key, list)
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
        name=typed(record, "name", str),
        kind=_one_of(record, "kind", get_args(Kind)),
        categories=tuple(_labels(record, "categories")),
        is_ordered="is_ordered" in record and typed(record, "is_ordered", bool),
        derived=_derived(record),
        is_feature="is_feature" not in record or typed(record, "is_feature", bool),
        zone=zones.get(j),
        new_code=typed(record, "new_code", int) if "new_code" in record else None,
    )


def _zone(record: Any) -> str:
    zone: str = typed(record, "zone", str)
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
            return Derived(typed(record, "source", int), recipe(**settings))
    return None


def _classes(record: Any) -> Array:
    labels = _labels(record, "labels")
    name = typed(record, "dtype", str)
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
    if (record := typed(description, "merge", dict, type(None))) is None:
        return None
    if "labels" in record:
        return Members(tuple(map(str, _labels(record, "labels"))), typed(record, "rest", str, type(None)))
    comparison = Comparison.parse(typed(record, "operator", str) + typed(record, "bound", str))
    require(comparison is not None, "its comparison is malformed")
    return comparison

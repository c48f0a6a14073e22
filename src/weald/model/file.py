"""The .weald file: a zip of one JSON description and plain arrays. docs/model-files.md sets it out."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from weald import __version__
from weald.data.summary import TrainingSummary
from weald.errors import InputError
from weald.files import PathLike, check_unpacked, write_atomically
from weald.model.hazard import BaselineHazard
from weald.model.model import Model, as_model
from weald.model.storage.archive import add_member
from weald.model.storage.checks import check_model, require
from weald.model.storage.description import FORMAT, SPREAD, VERSION, describe, described_model, typed
from weald.model.storage.packing import pack_trees, threads_for

_DESCRIPTION = "model.json"
_SUMMARY = "summary.json"
_HAZARD = "hazard.json"
_DIGEST = 64  # hexadecimal digits of SHA-256, which end the file as the zip's comment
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
    description = describe(model) | {"habits": model.conventions.to_json()}
    n_threads = threads_for(len(model.trees.nodes), n_jobs)
    arrays = pack_trees(model.trees, n_threads)
    if spread := model.spread:
        description["spread"] = {"errors": spread.errors, "lowest": spread.lowest, "highest": spread.highest}
        arrays = chain(arrays, ((SPREAD + name, content) for name, content in pack_trees(spread.trees, n_threads)))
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
            model = described_model(description, partial(_member, archive), n_jobs)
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


def _description(archive: zipfile.ZipFile, path: PathLike) -> dict[str, Any]:
    description = json.loads(_member(archive, _DESCRIPTION)) if _DESCRIPTION in archive.namelist() else None
    if not isinstance(description, dict) or description.get("format") != FORMAT:
        raise InputError(f"{path} is a zip file but not a weald model, or a damaged one")
    if (version := typed(description, "version", int)) > VERSION:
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

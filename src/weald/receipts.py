"""Receipts, by which weald knows a file that it wrote and that nobody has changed since.

Contents cannot show that: a user's table may look just like predictions, and so do predictions that were corrected.
A receipt is the kind of output and its SHA-256. It is kept in an extended attribute, which stays with the file
whoever runs weald next. Where the system has none, it is kept in the user's own folder, under the file's path.
"""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from weald.files import write_atomically

_ATTRIBUTE = "user.weald.receipt"


def keep_receipt(path: Path, kind: str) -> None:
    """Record that weald has just written this file. If that fails, the next run will only ask before replacing it."""
    if not path.is_file():  # a pipe or a device
        return
    with suppress(OSError):
        receipt = _receipt(path, kind)
        if not _attach(path, receipt):
            kept = _in_users_folder(path)
            kept.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(kept, receipt)


def has_receipt(path: Path, kind: str) -> bool:
    """Whether weald wrote this file as an output of this kind, and it has not changed since."""
    found = []
    if sys.platform == "linux":
        with suppress(OSError):
            found.append(os.getxattr(path, _ATTRIBUTE))
    with suppress(OSError):
        found.append(_in_users_folder(path).read_bytes())
    return bool(found) and _receipt(path, kind) in found


def _receipt(path: Path, kind: str) -> bytes:
    with open(path, "rb") as stream:
        return f"{kind} {hashlib.file_digest(stream, 'sha256').hexdigest()}".encode()


def _attach(path: Path, receipt: bytes) -> bool:
    """Put the receipt in an extended attribute, and say whether that could be done."""
    if sys.platform == "linux":  # elsewhere Python offers none
        with suppress(OSError):
            os.setxattr(path, _ATTRIBUTE, receipt)
            return True
    return False


def _in_users_folder(path: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.normcase(path.resolve()))).hexdigest()
    return platformdirs.user_state_path("weald", appauthor=False) / "receipts" / name

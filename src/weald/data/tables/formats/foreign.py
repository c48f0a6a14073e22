"""Formats that are not read, known by how they start, so that a refusal can name them."""

import re
from pathlib import Path

from weald.errors import InputError

FORMATS = "delimited text, Excel, ods, Parquet, Feather, JSON Lines or ARFF"
_BINARY = {
    "a SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0",
    "an Access database": rb"\0\x01\0\0Standard (Jet|ACE)",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an R data file": rb"RD[ABX][23]\n|X\n\0\0\0",
    "a MATLAB file": rb"MATLAB [0-9.]+ MAT-file",
    "an SPSS file": rb"\$FL[23]@",
    "a Stata file": rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "a dBase file": rb"[\x03\x30\x83].[\x01-\x0c][\x01-\x1f].{8}\0\0",
    "an ORC file": rb"ORC.{0,40}\0",
    "an Avro file": rb"Obj\x01",
    "a Feather file of version 1": rb"FEA1.{0,40}\0",
    "an Arrow stream": rb"\xff{4}..\0\0",
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
}
_PACKED = {
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "LZ4": rb"\x04\x22\x4d\x18",
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
    "tar": rb".{257}ustar[\0 ]",
    "gzip": rb"PAR1\x15|ARROW1\0|PK\x03\x04|\xd0\xcf\x11\xe0",  # only text is read from within gzip
}
_JSON_VALUE = r'\s*+(?:"(?:[^"\\\n]|\\.)*+"|-?[0-9][0-9.eE+-]*+|true|false|null)\s*+'
_JSON_ARRAY = rf"\[{_JSON_VALUE}(?:,{_JSON_VALUE})++\]"
_TEXT = {
    "a web page": r"(?i)<(!doctype html|html|table)[\s>]",
    "XML": r"<\?xml\s",
    "JSON, but not one object a line": r'\[\s*[{\[]|\{\s*"[^"\n]*"\s*:',
    "JSON with an array on each line, where each line must be an object": _JSON_ARRAY + r"(\n|$)",
    "a SQL script": r"(?i)(--.*\n\s*)*+(create table |insert into |begin transaction;|pragma \w+=)",
    "a Matrix Market file": "%%MatrixMarket",
    "a Git LFS pointer to a file": "version https://git-lfs",
}
_LIBSVM_ROW = re.compile(r"[-+]?[0-9][0-9.,]*+(e[-+]?[0-9]+)?(\s+qid:[0-9]+)?(\s+[0-9]+:[-+0-9.eE]+)*+\s*(#.*)?")
_NO_CLOCK = re.compile(r"\s(?![0-9]{1,2}:[0-5][0-9](\s|$))[0-9]+:")


def refuse_foreign_bytes(start: bytes, path: Path) -> None:
    for name, pattern in _PACKED.items():
        if re.match(pattern, start, re.DOTALL):
            raise InputError(f"{path} is packed with {name}; unpack the table first")
    for name, pattern in _BINARY.items():
        if re.match(pattern, start, re.DOTALL):
            raise _refusal(path, name)


def refuse_foreign_text(lines: list[str], path: Path) -> None:
    """Refuse text of a format that is not read, given its first lines that are not blank."""
    for name, pattern in _TEXT.items():
        if re.match(pattern, "\n".join(lines)):
            raise _refusal(path, name)
    rows = [line for line in lines if not line.startswith("#")]
    if all(map(_LIBSVM_ROW.fullmatch, rows)) and any(map(_NO_CLOCK.search, rows)):
        raise _refusal(path, "in LIBSVM's sparse format")


def _refusal(path: Path, name: str) -> InputError:
    return InputError(f"{path} is {name}, so not a table that weald reads; save it as {FORMATS}")

"""Formulas that a program wrote into an xlsx file and nothing has calculated, which would be read as empty or 0."""

import re
import zipfile
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree

from weald.data.tables.options import ReadOptions
from weald.errors import InputError

_BOOK = "xl/workbook.xml"
_LINKS = "xl/_rels/workbook.xml.rels"
_AWAITS_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_FORMULA = re.compile(
    rb'<c r="(?P<cell>[A-Z]+(?P<line>[0-9]{1,9}))"[^<>]*><f[ />][^<]*(?:</f>)?(?:<v>(?P<value>[^<]*))?'
)


def refuse_uncalculated(path: Path, stream: IO[bytes], sheet: str, options: ReadOptions) -> None:
    """Raise if the workbook asks to be calculated, and no formula on this sheet has a value yet."""
    with zipfile.ZipFile(stream) as archive:
        if not {_BOOK, _LINKS} <= set(archive.namelist()) or not _AWAITS_CALCULATION.search(archive.read(_BOOK)):
            return
        xml = _sheet_xml(archive, sheet)
    formulas = [found for found in _FORMULA.finditer(xml) if not options.skips(int(found["line"]))]
    if formulas and all(found["value"] in (None, b"", b"0") for found in formulas):
        raise InputError(
            f"{path}, cell {formulas[0]['cell'].decode()}: a formula whose value was never calculated. "
            "Open the workbook in a spreadsheet program and save it, or pass --skip-lines if the line is no case"
        )


def _sheet_xml(archive: zipfile.ZipFile, name: str) -> bytes:
    sheets = ElementTree.fromstring(archive.read(_BOOK)).iterfind(".//{*}sheet")
    attributes = next((sheet.attrib for sheet in sheets if sheet.get("name") == name), {})
    link = next((value for key, value in attributes.items() if key.endswith("}id")), None)
    targets = {each.get("Id"): each.get("Target", "") for each in ElementTree.fromstring(archive.read(_LINKS))}
    member = str(PurePosixPath("/xl", targets.get(link, ""))).lstrip("/")
    return archive.read(member) if member in archive.namelist() else b""

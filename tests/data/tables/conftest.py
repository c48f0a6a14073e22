import zipfile
from xml.sax.saxutils import escape

import pytest

from weald import read_table

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, and return the path."""

    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def read(saved):
    """The columns that text or bytes are read as."""
    return lambda content, **options: read_table(saved(content), **options).to_dict(as_series=False)


@pytest.fixture
def workbook(tmp_path):
    """Save sheets, each a list of rows or ready XML, as a minimal xlsx file."""

    def save(**sheets):
        path = tmp_path / "book.xlsx"
        listed = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="{name}"/>' for n, name in enumerate(sheets, 1))
        links = "".join(
            f'<Relationship Id="{name}" Type="{RELATIONS}/worksheet" Target="worksheets/{name}.xml"/>'
            for name in sheets
        )
        root = f'<Relationship Id="w" Type="{RELATIONS}/officeDocument" Target="xl/workbook.xml"/>'
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            book = f'<workbook xmlns="{MAIN}" xmlns:r="{RELATIONS}"><sheets>{listed}</sheets></workbook>'
            archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
            archive.writestr("xl/workbook.xml", book)
            archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
            for name, rows in sheets.items():
                cells = rows if isinstance(rows, str) else "".join(map(_row, enumerate(rows, 1)))
                sheet = f'<worksheet xmlns="{MAIN}"><sheetData>{cells}</sheetData></worksheet>'
                archive.writestr(f"xl/worksheets/{name}.xml", sheet)
        return path

    return save


def _row(numbered):
    line, values = numbered
    cells = [
        f'<c r="{chr(65 + place)}{line}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        if isinstance(value, str)
        else f'<c r="{chr(65 + place)}{line}"><v>{value}</v></c>'
        for place, value in enumerate(values)
        if value is not None
    ]
    return f'<row r="{line}">{"".join(cells)}</row>'

"""Every example in the docs runs, and every link between pages leads somewhere."""

import re
import runpy
import shutil

import pytest

from support import HEART, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = runpy.run_path(str(ROOT / "docs/examples.py"))


@pytest.mark.parametrize("page", list(filter(EXAMPLES["has_examples"], PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    shutil.copy(HEART, tmp_path)
    monkeypatch.chdir(tmp_path)
    EXAMPLES["run_here"](page)
    assert EXAMPLES["END_OF_EXAMPLE"] in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

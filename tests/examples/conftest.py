from importlib import import_module

import pytest
from matplotlib import pyplot as plt

from support import ROOT


@pytest.fixture
def example(monkeypatch, tmp_path):
    """Imports a script of examples/, to be run in an empty folder."""
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    yield import_module
    plt.close("all")

"""Every public name has a numpydoc docstring that matches its signature, and an example that runs."""

import ast
import doctest
import inspect

import matplotlib.pyplot as plt
import pytest
from numpydoc.docscrape import NumpyDocString

import weald
import weald.dask
from weald.textbook import MyDecisionTree

PUBLIC = {name: getattr(weald, name) for name in weald.__all__}
PUBLIC |= {f"dask.{name}": getattr(weald.dask, name) for name in weald.dask.__all__}
PUBLIC["textbook.MyDecisionTree"] = MyDecisionTree
MADE_BY_WEALD = {"Baseline", "InputError", "Model"}  # users never call these


@pytest.mark.parametrize("name", [name for name in PUBLIC if name not in MADE_BY_WEALD])
def test_every_parameter_is_documented_with_its_default(name):
    public = PUBLIC[name]
    sections = NumpyDocString(inspect.getdoc(public))
    signature = inspect.signature(public)
    assert [one.name.lstrip("*") for one in sections["Parameters"]] == list(signature.parameters)
    for documented, parameter in zip(sections["Parameters"], signature.parameters.values(), strict=True):
        assert documented.desc, parameter.name
        default = documented.type.partition("default=")[2]
        assert (ast.literal_eval(default) if default else parameter.empty) == parameter.default, parameter.name
    if inspect.isfunction(public) and signature.return_annotation is not None:
        assert sections["Returns"]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    result = doctest.DocTestRunner(verbose=False).run(example)
    plt.close("all")
    assert result.attempted > 0
    assert result.failed == 0

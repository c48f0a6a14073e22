"""The manual as a site, built by `make docs`. The pages stay plain Markdown: all that is Sphinx's is made here."""

import inspect
import io
import re
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

import weald
import weald.dask
import weald.textbook
from weald.cli import COMMANDS, main

project = "weald"
release = weald.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
html_theme = "furo"
html_title = f"weald {release}"
html_show_copyright = False
html_show_sourcelink = False
myst_heading_anchors = 3
myst_enable_extensions = ["html_image"]
default_role = "code"
autodoc_typehints = "none"  # the docstrings give the types in words
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

GENERATED = Path(__file__).with_name("generated")
PUBLIC = {f"weald.{name}": getattr(weald, name) for name in weald.__all__}
PUBLIC |= {f"weald.dask.{name}": getattr(weald.dask, name) for name in weald.dask.__all__}
PUBLIC["weald.textbook.MyDecisionTree"] = weald.textbook.MyDecisionTree
# Classes that users do not make. Their other members serve the rest of weald.
MEMBERS = {
    "weald.Model": ["predict", "predict_proba", "predict_interval", "predict_quantiles", "predict_event_probability"],
    "weald.Baseline": ["metrics", "predictions", "tree", "forest", "refined", "rules", "save", "to_html"],
    "weald.InputError": [],
}


def own_methods(public: type) -> list[str]:
    """The public methods that weald defines. Those that it inherits are in scikit-learn's manual."""
    return [
        name
        for name, method in inspect.getmembers(public, inspect.isfunction)
        if method.__module__.startswith("weald.") and method.__doc__ and not name.startswith(("_", "set_", "adopt"))
    ]


def reference_of(name: str, public: object) -> str:
    if not inspect.isclass(public):
        return f".. autofunction:: {name}\n"
    members = MEMBERS[name] if name in MEMBERS else own_methods(public)
    lines = [f".. autoclass:: {name}{'()' if name in MEMBERS else ''}"]
    for member in members:
        kind = "method" if inspect.isfunction(getattr(public, member)) else "property"
        lines.append(f"   .. auto{kind}:: {member}")
    return "\n\n".join(lines) + "\n"


def help_of(command: str) -> str:
    with redirect_stdout(io.StringIO()) as screen:
        main([command, "--help"])
    return ".. code-block:: text\n\n" + textwrap.indent(screen.getvalue(), "   ")


def write_page(name: str, title: str, body: str) -> None:
    (GENERATED / f"{name}.rst").write_text(f"{title}\n{'=' * len(title)}\n\n{body}", encoding="utf-8")


def write_reference(app) -> None:
    GENERATED.mkdir(exist_ok=True)
    for old in GENERATED.iterdir():
        old.unlink()
    for name, public in PUBLIC.items():
        write_page(name, name.removeprefix("weald."), reference_of(name, public))
    for command in COMMANDS:
        write_page(f"command-{command}", f"weald {command}", help_of(command))


def toctree(pages: list[str], *options: str) -> str:
    return "\n".join(["", "```{toctree}", *options, "", *pages, "```", ""])


def add_navigation(app, page: str, source: list[str]) -> None:
    """Make the sidebar from the lists of the first page, and link the reference's pages."""
    if page == "index":
        for section in source[0].split("\n## ")[1:]:
            pages = re.findall(r"^\| \[.*?\]\(([\w-]+)\.md\)", section, re.M)
            source[0] += toctree(pages, ":hidden:", f":caption: {section.splitlines()[0]}")
    elif page == "api":
        for name in PUBLIC:
            short = name if name.count(".") > 1 else name.removeprefix("weald.")
            source[0] = source[0].replace(f"| `{short}` |", f"| [`{short}`](generated/{name}.rst) |")
        source[0] += toctree([f"generated/{name}" for name in PUBLIC], ":hidden:")
    elif page == "commands":
        source[0] += "\n## Every option\n" + toctree([f"generated/command-{command}" for command in COMMANDS])


def setup(app) -> None:
    app.connect("builder-inited", write_reference)
    app.connect("source-read", add_navigation)

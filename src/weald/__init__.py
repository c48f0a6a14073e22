"""Exact, fast, readable decision trees and random forests."""

from importlib import import_module

import lazy_loader

__version__ = "0.4.0"

# Each name in `__init__.pyi` is imported on first use, so `weald.load` never pays for scikit-learn or Matplotlib.
_import_public, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "dask":  # not in the list, or `from weald import *` would need Dask
        return import_module("weald.dask")
    if name not in __all__:
        raise AttributeError(f"module 'weald' has no attribute {name!r}")
    public = globals()[name] = _import_public(name)
    return public


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

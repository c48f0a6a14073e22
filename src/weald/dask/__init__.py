"""Forests on more rows than any machine holds, through the current Dask client.

`survey` reads every partition once and fixes the classes and categories. `plan` decides how many rows of each
class a group of trees gets, `sampling` takes them from every partition, and `fit` grows the groups.
"""

from importlib.util import find_spec

if not all(map(find_spec, ("dask", "distributed", "pandas", "pyarrow"))):
    raise ModuleNotFoundError("clusters need Dask: pip install 'dask[dataframe,distributed]'", name="dask")

from weald.dask.frames import fit, predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]

"""The type of an array of any shape and element, and a way to guard one."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def read_only(array: Array) -> Array:
    """A view that refuses to be changed, for arrays whose indexes a kernel follows with no check."""
    view = array.view()
    view.setflags(write=False)
    return view

"""The error that means "the input is wrong", as opposed to "weald is wrong"."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_LINES = r"\d+(?:[-,]\d+)*(?![\w%=]|\.\d)"
_CHOICE = r"(?:dmy|mdy|ymd|none|NA|regression|classification|linear|perceptron)\b|[.,](?=[ ,]|$)"
_VALUE = rf"{_QUOTED}|{_LINES}|{_CHOICE}"
# Quoted text comes first, so that a cell or a column's name that looks like a flag is passed over.
_QUOTED_OR_FLAG = re.compile(
    rf"(?<!\w)(?:{_QUOTED})|(?<![^\s(])--(?P<flag>[a-z]+(?:-[a-z]+)*)(?: (?P<value>{_VALUE}))?"
)
_OTHER_NAMES = {"jobs": "n_jobs"}
_TAKE_TEXT = {"skip_lines"}  # even where it is one number


class InputError(ValueError):
    """A file, column or option that cannot be used. The message names the cause, and what to do about it.

    It is a ``ValueError``.

    Examples
    --------
    >>> import weald
    >>> try:
    ...     weald.read_table("heart.csv", header_rows=12)
    ... except weald.InputError as error:
    ...     print(error)
    `header_rows` is 1 to 9 and needs a header, not 12
    """

    _with_flags: str | None = None

    def _for_command(self) -> str:
        """The message as it was written, which names the command's flags."""
        return self._with_flags or str(self)


def names_keywords(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make a public function's errors name its keywords. Messages are written once, with the command's flags."""

    @wraps(function)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        try:
            return function(*arguments, **keywords)
        except InputError as error:
            error._with_flags = error._for_command()
            error.args = (_with_keywords(str(error), inspect.signature(function).parameters),)
            raise

    return call


def _with_keywords(message: str, parameters: Mapping[str, inspect.Parameter]) -> str:
    def reworded(match: re.Match[str]) -> str:
        flag = (match["flag"] or "").replace("-", "_")
        name = _OTHER_NAMES.get(flag, flag.removeprefix("no_"))
        if name not in parameters:
            return match[0]
        value = match["value"]
        if parameters[name].annotation in (bool, bool | None):
            return f"{name}={not flag.startswith('no_')}" + (f" {value}" if value else "")
        if value is None:
            return f"`{name}`"
        is_literal = value[0] in "'\"" or (value.isdigit() and name not in _TAKE_TEXT)
        return f"{name}={value if is_literal else repr(value)}"

    return _QUOTED_OR_FLAG.sub(reworded, message)

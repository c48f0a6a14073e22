"""The error that means "the input is wrong", as opposed to "weald is wrong"."""


class InputError(ValueError):
    """A file, column or option that cannot be used. The message names the cause and the way out."""

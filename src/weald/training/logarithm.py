"""Make any regression one of the target's logarithm: `exponentiated(fit(with_log_target(data)))`."""

from dataclasses import replace

import numpy as np

from weald.data.targets import Target
from weald.errors import InputError
from weald.model.model import Model
from weald.training.data import TrainingData
from weald.wording import counted


def with_log_target(data: TrainingData) -> TrainingData:
    """The same rows, with the natural logarithm of the target. A target of zero or less is refused."""
    name = "the target" if data.target_name is None else repr(data.target_name)
    if not data.target.task.is_quantity:
        raise InputError(f"only a number has a logarithm, and {name} holds classes")
    values = data.target.values
    if n_refused := int((values <= 0).any(axis=1).sum()):
        raise InputError(
            f"a logarithm needs targets above zero, but {name} is zero or less in {counted(n_refused, 'row')} "
            f"(the lowest is {values.min():g}); fit it without the logarithm, or leave those rows out"
        )
    return replace(data, target=Target(np.log(values)))


def exponentiated(model: Model) -> Model:
    """A model that was fitted on `with_log_target`, now answering in the target's own unit."""
    return replace(model, output=replace(model.output, link="exp"))

"""Teach a refined forest what a new label means, from the labels that training has only once."""

from dataclasses import replace

import numpy as np

from weald.training.data import TrainingData
from weald.training.refined.problem import RowGroups, is_in_one_group

_FEWEST_LABELS = 5  # one for each fold; with fewer, every new label would take after one or two rows


def with_new_labels(data: TrainingData, groups: RowGroups) -> tuple[TrainingData, RowGroups]:
    """Blank each label that only one group has, which is how the model meets a label that it never saw.

    The rows that had one come again at the end as they were, so that their labels are still known.
    """
    hidden = {}
    for j in data.schema.inputs.categorical:
        rows = np.flatnonzero(~np.isnan(data.matrix[:, j]))
        if len(rows):
            codes = data.matrix[rows, j].astype(np.intp)
            is_one_off = is_in_one_group(codes, groups.numbers[rows])
            if len(np.unique(groups.numbers[rows[is_one_off]])) >= _FEWEST_LABELS:
                hidden[j] = rows[is_one_off]
    if not hidden:
        return data, groups
    order = np.append(np.arange(data.n_rows), np.unique(np.concatenate(list(hidden.values()))))
    extended = data.take(order)
    for j, rows in hidden.items():
        extended.matrix[rows, j] = np.nan
    return extended, replace(groups, numbers=groups.numbers[order])

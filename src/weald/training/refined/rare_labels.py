"""Teach a refined forest what a new label means, from the labels that training has only once."""

from dataclasses import replace

import numpy as np

from weald.arrays import Array
from weald.training.data import TrainingData
from weald.training.refined.problem import RowGroups, is_in_one_group

_FEWEST_GROUPS = 5  # one for each fold; with fewer, every new label would take after one or two rows


def with_rare_labels_pooled(data: TrainingData, groups: RowGroups) -> tuple[TrainingData, RowGroups]:
    """Give all the labels that only one group has the code of one of them, which becomes the code of new labels.

    The rows that had one come again at the end as they were, so that their own labels are still known.
    """
    found = {j: _rows_with_rare_label(data.matrix[:, j], groups.numbers) for j in data.schema.inputs.categorical}
    found = {j: rows for j, rows in found.items() if len(np.unique(groups.numbers[rows])) >= _FEWEST_GROUPS}
    if not found:
        return data, groups
    order = np.append(np.arange(data.n_rows), np.unique(np.concatenate(list(found.values()))))
    extended = data.take(order)
    columns = list(data.schema.columns)
    for j, rows in found.items():
        columns[j] = replace(columns[j], new_code=int(data.matrix[rows, j].min()))
        extended.matrix[rows, j] = columns[j].new_code
    schema = replace(data.schema, columns=tuple(columns))
    return replace(extended, schema=schema), replace(groups, numbers=groups.numbers[order])


def _rows_with_rare_label(codes: Array, groups: Array) -> Array:
    rows = np.flatnonzero(~np.isnan(codes))
    return rows[is_in_one_group(codes[rows].astype(np.intp), groups[rows])] if len(rows) else rows

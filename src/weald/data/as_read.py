"""A schema that takes values as its training table's reader did, so that a model does so wherever it runs."""

from dataclasses import replace

from weald.data.conventions import ReadConventions
from weald.data.schema import Schema


def as_read(schema: Schema, conventions: ReadConventions) -> Schema:
    """The schema with each column's missing values, and its labels in any case, as the conventions say."""
    if schema.conventions == conventions:
        return schema
    inputs = [
        replace(column, missing_texts=(), missing_values=(), ignores_case=conventions.ignores_case)
        for column in schema.inputs.columns
    ]
    if conventions.missing:
        from weald.data.tables.values.missing import with_missing  # the readers of tables are slow to import

        inputs = with_missing(inputs, conventions)
    derived = [schema.columns[j] for j in schema.derived]
    return replace(schema, columns=(*inputs, *derived), conventions=conventions)

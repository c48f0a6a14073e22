"""Tables as people save them."""

from weald.data.tables.names import match_column, match_columns, match_label, unify_labels
from weald.data.tables.options import ReadOptions
from weald.data.tables.source import Source, SourceFile, read_source, read_table
from weald.data.tables.writing import write_csv

__all__ = [
    "ReadOptions",
    "Source",
    "SourceFile",
    "match_column",
    "match_columns",
    "match_label",
    "read_source",
    "read_table",
    "unify_labels",
    "write_csv",
]

"""Columns, categories and targets: from files, frames and arrays to numbers."""

"""Ways to turn independent rows into a table of related ones. Each takes the rows, a size and a random generator."""

import numpy as np
import polars as pl

MOST_VISITS = 7
CHANGED_ANSWERS = 0.1  # the share of visits whose class differs from the patient's
MISSING = 0.02
GIANT_SHARE = 0.25


def independent(rows: pl.DataFrame, size: int, _: np.random.Generator) -> pl.DataFrame:
    return rows[:size]


def copies(rows: pl.DataFrame, size: int, random: np.random.Generator) -> pl.DataFrame:
    """Each row stands several times. A few cells of the copies are missing."""
    table = rows[_repeats(size, random)]
    for name in table.drop("target").columns:
        table = table.with_columns(table[name].set(pl.Series(random.random(size) < MISSING), None))
    return table


def patients(rows: pl.DataFrame, size: int, random: np.random.Generator) -> pl.DataFrame:
    """Each row is a patient with several visits. One column is new at each visit, and the answer varies a little."""
    table = patients_with_id(rows, size, random)
    return table.drop("patient")


def patients_with_id(rows: pl.DataFrame, size: int, random: np.random.Generator) -> pl.DataFrame:
    seen = _repeats(size, random)
    table = rows[seen]
    answers = table["target"]
    others = answers.gather(random.permutation(size))
    if answers.dtype.is_float():
        answers = answers + CHANGED_ANSWERS * (others - answers.mean())
    else:
        answers = others.zip_with(pl.Series(random.random(size) < CHANGED_ANSWERS), answers)
    return table.with_columns(
        answers,
        pulse=random.integers(50, 110, size),
        patient=pl.Series([f"P{number}" for number in seen]),
    )


def giant_group(rows: pl.DataFrame, size: int, random: np.random.Generator) -> pl.DataFrame:
    """A quarter of the rows hold only usual values."""
    usual = rows.select(pl.exclude("target").drop_nulls().sort().get(len(rows) // 3))
    table = rows[:size]
    is_usual = pl.Series(random.random(size) < GIANT_SHARE)
    columns = [usual[name].gather([0] * size).zip_with(is_usual, table[name]) for name in usual.columns]
    return table.with_columns(columns)


def with_crossed_ids(table: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Two ids that hardly repeat, but that between them would chain a large part of the rows together."""
    for name in "cabin", "name":
        numbers = random.integers(0.9 * table.height, size=table.height)
        table = table.with_columns(pl.Series(name, [f"{name}{number}" for number in numbers]))
    return table


def _repeats(size: int, random: np.random.Generator) -> np.ndarray:
    return random.permutation(np.arange(size).repeat(random.integers(1, MOST_VISITS + 1, size))[:size])


KINDS = {
    "independent rows": independent,
    "copies": copies,
    "patients": patients,
    "patients with an id": patients_with_id,
    "a giant group": giant_group,
}

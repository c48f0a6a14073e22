import polars as pl
import pytest

from weald.data.tables import match_column, match_columns, match_label, unify_labels
from weald.errors import InputError


def test_columns_match_as_a_person_expects():
    columns = ["Chest Pain", "t", "T", "city, state"]
    assert [match_column(name, columns) for name in (" chest pain", "CHEST_PAIN", "T")] == [columns[0]] * 2 + ["T"]
    assert match_columns(["t,chest-pain", "city, state"], columns) == ["t", "Chest Pain", "city, state"]
    with pytest.raises(InputError, match="no column 'chest pian'; did you mean 'Chest Pain'"):
        match_column("chest pian", columns)


def test_labels_match_as_a_person_expects():
    assert match_label(" YES", ["no", "yes"]) == match_label("1", [0.0, 1.0]) == match_label("b.", ["a", "b"]) == 1
    with pytest.raises(InputError, match="its labels are 'AA', 'Aa'"):
        match_label("aa", ["AA", "Aa"])


def test_spellings_are_joined_unless_case_is_the_point():
    labels, changed = unify_labels(pl.Series(["fire", "Fire ", "fire", None, "not fire"]))
    assert (labels.to_list(), changed) == (["fire", "fire", "fire", None, "not fire"], {"Fire ": "fire"})
    assert unify_labels(pl.Series(list("abcdABCD")))[1] == {}

"""Rows that belong together are found, natural repeats are not, and links never chain into a giant group."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import weald
from weald.data.encoding import learn_schema
from weald.data.linking import link_rows
from weald.data.related import find_relations, related_rows

from support import HEART


@pytest.fixture
def random():
    return np.random.default_rng(0)


def share_kept_together(found, truth):
    """The share of the rows that are in one group with the first row of their true group."""
    firsts = np.unique(truth, return_index=True)[1]
    return np.mean(found == found[firsts[truth]])


def visits(random, n_fixed, n_free, sizes):
    patients = np.repeat(np.arange(len(sizes)), sizes)
    fixed = random.normal(size=(len(sizes), n_fixed))[patients]
    return np.hstack([fixed, random.normal(size=(len(patients), n_free))]).round(2), patients


@pytest.mark.parametrize("n_columns", [2, 5, 200])
@pytest.mark.parametrize("copies", [2, 8, 9, 25, 400])
def test_duplicates_are_found_at_any_count(random, copies, n_columns):
    matrix = random.normal(size=(40, n_columns)).repeat(copies, axis=0)
    assert related_rows(matrix).tolist() == np.arange(40).repeat(copies).tolist()


@pytest.mark.parametrize("n_columns", [2, 4])
def test_one_duplicate_among_many_rows_is_found(random, n_columns):
    matrix = random.normal(size=(5000, n_columns))
    matrix[-1] = matrix[7]
    assert np.flatnonzero(related_rows(matrix) == 7).tolist() == [7, 4999]


def test_a_row_that_is_far_commoner_than_the_rest_is_only_a_possible_group(random):
    matrix = random.normal(size=(1000, 4))
    matrix[:300] = 0
    relations = find_relations(matrix)
    assert (np.bincount(relations.groups).max(), np.bincount(relations.alike).max()) == (1, 300)


def test_a_serial_number_hides_no_duplicate(random):
    matrix = np.column_stack([np.tile(random.normal(size=(200, 2)), (2, 1)), random.permutation(400)])
    relations = find_relations(matrix)
    assert relations.duplicates.tolist() == [*range(200)] * 2
    assert relations.n_repeats == 200


def test_missing_values_and_the_sign_of_zero_hide_no_duplicate(random):
    matrix = random.normal(size=(100, 6))
    matrix[:, 0] = 0.0
    matrix[random.random(matrix.shape) < 0.1] = np.nan
    copy = matrix * [-1, 1, 1, 1, 1, 1]
    assert find_relations(np.vstack([matrix, copy])).n_repeats == 100


def test_sparse_duplicates_are_found(random):
    matrix = random.normal(size=(200, 100)) * (random.random((200, 100)) < 0.1)
    assert related_rows(csr_array(np.vstack([matrix, matrix]))).tolist() == [*range(200)] * 2


NATURAL = {
    "binary": lambda random: random.integers(2, size=(2000, 8)),
    "rare flags": lambda random: random.random((2000, 10)) < 0.15,
    "codes beside their labels": lambda random: np.tile(random.integers(3, size=(1000, 4)), 2),
    "one-hot": lambda random: np.hstack([np.eye(10)[random.integers(10, size=3000)] for _ in range(3)]),
    "digits": lambda random: random.integers(10, size=(5000, 6)),
    "one column": lambda random: random.integers(40, size=(1000, 1)),
    "a rounded number": lambda random: random.normal(size=(1000, 1)).round(3),
    "a postcode": lambda random: np.column_stack([random.integers(500, size=3000), random.normal(size=(3000, 2))]),
    "constant": lambda random: np.ones((50, 3)),
    "missing": lambda random: np.full((50, 3), np.nan),
    "one row": lambda random: np.ones((1, 3)),
}


@pytest.mark.parametrize("name", NATURAL)
def test_natural_repeats_link_nothing(random, name):
    matrix = NATURAL[name](random).astype(float)
    assert find_relations(matrix).alike.tolist() == list(range(len(matrix)))


def test_copies_with_a_changed_value_and_missing_values_are_found(random):
    hearts = learn_schema(weald.read_table(HEART).drop("disease"))[1]
    truth = np.arange(len(hearts)).repeat(3)
    matrix = hearts[truth]
    changed = random.integers(13, size=len(truth))
    matrix[np.arange(len(truth)), changed] = hearts[random.integers(len(hearts), size=len(truth)), changed]
    matrix[random.random(matrix.shape) < 0.02] = np.nan
    found = related_rows(matrix)
    assert share_kept_together(found, truth) > 0.97
    assert np.bincount(found).max() <= 12
    assert related_rows(hearts).max() == len(hearts) - 1


@pytest.mark.parametrize(
    ("n_fixed", "n_free", "is_even", "is_sure"),
    [(5, 1, False, True), (3, 1, False, True), (4, 4, True, True), (4, 4, False, False), (5, 10, False, False)],
)
def test_visits_are_sure_if_nearly_all_columns_agree_or_the_groups_are_even(random, n_fixed, n_free, is_even, is_sure):
    matrix, patients = visits(random, n_fixed, n_free, np.full(300, 4) if is_even else random.integers(1, 9, 300))
    relations = find_relations(matrix)
    assert share_kept_together(relations.alike, patients) > 0.97
    assert relations.alike.max() > 250
    assert (share_kept_together(relations.groups, patients) > 0.97) == is_sure


def test_in_a_table_of_patients_those_of_common_values_are_kept_together_too(random):
    matrix, patients = visits(random, 5, 1, random.integers(2, 7, 600))
    is_plain = patients < 200
    matrix[is_plain, :5] = 0
    matrix[is_plain, 0] = random.integers(80, size=200)[patients[is_plain]]
    found = related_rows(matrix)
    assert share_kept_together(found, patients) > 0.99
    assert np.bincount(found).max() < 60


def test_a_walk_of_small_changes_is_no_group(random):
    matrix = random.normal(size=(2000, 8))
    for row in range(1, len(matrix)):
        is_kept = np.arange(8) != row % 8
        matrix[row, is_kept] = matrix[row - 1, is_kept]
    assert np.bincount(related_rows(matrix)).max() <= 100


def test_given_groups_are_joined_with_those_found(random):
    matrix = random.normal(size=(100, 4))
    matrix[99] = matrix[1]
    groups = np.full(100, -1)
    groups[:2] = 5
    assert np.flatnonzero(related_rows(matrix, groups) == 0).tolist() == [0, 1, 99]


def test_short_chains_link_and_missing_keys_do_not():
    groups = link_rows(5, [np.array([1, 1, 2, -1, -1]), np.array([-1, 3, 3, -1, -1])])
    assert groups.tolist() == [0, 0, 0, 1, 2]


def test_crossed_keys_do_not_chain_into_a_giant_group(random):
    users = np.arange(2000) // 4
    assert link_rows(2000, [users, random.integers(500, size=2000)]).tolist() == users.tolist()


def test_one_value_of_a_later_key_holds_however_many_rows_have_it():
    second = np.where(np.arange(100) < 40, 0, -1)
    assert np.bincount(link_rows(100, [np.arange(100), second])).max() == 40

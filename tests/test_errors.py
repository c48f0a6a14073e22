"""Python's callers are told of keywords, and the command's of flags."""

from dataclasses import fields
from inspect import signature

import pytest

import weald
from weald.cli import main
from weald.data.tables import ReadOptions
from weald.errors import names_keywords
from weald.evaluation.baseline.options import Options


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("pass --header or --no-header", "pass header=True or header=False"),
        ("Pass --skip-lines 2-4, or --header-rows 2.", "Pass skip_lines='2-4', or header_rows=2."),
        ("Pass --decimal . if so, or --decimal , if not", "Pass decimal='.' if so, or decimal=',' if not"),
        (
            """the column's cell '1 --sheet': use --missing "it's" """,
            """the column's cell '1 --sheet': use missing="it's" """,
        ),
        ("choose one with --sheet (see --date-order)", "choose one with `sheet` (see `date_order`)"),
        ("a--sheet.csv, or --cluster", "a--sheet.csv, or --cluster"),
    ],
)
def test_flags_become_keywords_and_the_users_text_stays(message, expected):
    def fail():
        raise weald.InputError(message)

    fail.__signature__ = signature(weald.read_table)
    with pytest.raises(weald.InputError) as caught:
        names_keywords(fail)()
    assert str(caught.value) == expected


def test_one_fault_is_worded_for_whoever_called(capsys):
    with pytest.raises(weald.InputError, match="give `recall` and `specificity` with one of `base_rate`"):
        weald.outcomes(recall=0.5)
    assert main(["outcomes", "--recall", "0.5"]) == 2
    assert "give --recall and --specificity with one of --base-rate" in capsys.readouterr().err


def test_baseline_spells_out_every_option_with_its_default():
    defaults = {name: parameter.default for name, parameter in signature(weald.baseline).parameters.items()}
    options = {field.name: field.default for field in (*fields(Options), *fields(ReadOptions))}
    del options["usual_encoding"]  # which a saved model supplies
    assert options.items() <= defaults.items()

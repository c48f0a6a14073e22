import pytest

from weald.data.conventions import ReadConventions


def test_a_year_is_written_as_a_number_and_read_in_its_older_form_too():
    older = {"missing": ["-9"], "headerless": ["c4"], "decimal": ",", "last_year": ["2024"]}
    conventions = ReadConventions.from_json(older)
    assert conventions == ReadConventions(missing=("-9",), headerless=("c4",), decimal=",", last_year=2024)
    assert conventions.to_json() == older | {"last_year": 2024}


@pytest.mark.parametrize("record", [{"last_year": 12}, {"missing": "x"}, {"missing": [1]}, {"date_order": "ydm"}])
def test_malformed_conventions_are_refused(record):
    with pytest.raises(ValueError, match="malformed"):
        ReadConventions.from_json(record)

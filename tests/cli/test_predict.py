"""weald predict, as a user runs it."""

import gzip
import os
from pathlib import Path

import polars as pl
import pytest

import weald
from weald.data.tables.formats import delimited

from support import HEART, beside_heart

TEXT = HEART.read_text()
TABLE = weald.read_table(HEART)


def test_fit_is_the_library_and_predict_keeps_every_row_as_written(run):
    library = weald.RandomForestClassifier(10, random_state=42).fit(TABLE.drop("disease"), TABLE["disease"])
    scored = run("predict forest.weald heart.csv").table
    assert scored[:, :14].equals(pl.read_csv(HEART, infer_schema=False))
    assert scored.columns[14:] == ["prediction", "p_0", "p_1"]
    assert (scored[:, 15:].cast(pl.Float64).to_numpy() == library.predict_proba(TABLE.drop("disease"))).all()


def test_columns_and_labels_are_matched_as_a_person_would(run):
    shuffled = TABLE[:, ::-1].rename(str.upper).with_columns(pl.col("SEX").str.to_titlecase(), note=pl.lit("=1+1"))
    scored = run("predict forest.weald other.csv", other=shuffled.write_csv(separator=";", decimal_comma=True)).table
    assert scored["p_1"].equals(run("predict forest.weald heart.csv").table["p_1"])
    assert scored["note"][0] == "'=1+1"


@pytest.mark.parametrize("header", ["day;amount;doors;y\n", ""])
def test_one_row_alone_is_read_as_in_the_whole_file(run, header):
    amounts, doors = ["1,250", "2,5", "-200"], ["2", "4", "5more", "4"]
    rows = [f"{day:02}/03/2024;{amounts[day % 3]};{doors[day % 4]};{day * day % 7}\n" for day in range(1, 29)]
    target = "y" if header else "c4"
    fit = f"fit all.csv --target {target} -o m --model tree --missing -200 --task regression --plain"
    assert run(fit, all=header + "".join(rows)).status == 0
    alone = [run("predict m one.csv", one=header + row).table["prediction"].item() for row in rows]
    assert alone == run("predict m all.csv").table["prediction"].to_list()
    assert list(map(float, alone)) == [day * day % 7 for day in range(1, 29)]


def test_batches_change_nothing_and_a_late_fault_leaves_no_output(run, monkeypatch):
    whole = run("predict forest.weald heart.csv").out
    monkeypatch.setattr(delimited, "BLOCK", 3_000)
    assert run("predict forest.weald heart.csv -o out.csv.gz").status == 0
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode() == whole
    failed = run("predict forest.weald bad.csv -o out.csv", bad=TEXT + "old" + TEXT.splitlines()[1][2:])
    assert "bad.csv, line 305, column 'age': 'old' is not a number" in failed.err
    assert sorted(os.listdir()) == ["bad.csv", "forest.weald", "heart.csv", "out.csv.gz"]


def test_unseen_categories_are_counted_and_go_where_missing_goes(run):
    new = run("predict forest.weald new.csv", new=TEXT.replace("flat", "level"))
    assert "'st_slope' has a category that training never saw in 140 of 303 rows" in new.err
    assert new.table["p_1"].equals(run("predict forest.weald new.csv", new=TEXT.replace("flat", "")).table["p_1"])


def test_columns_with_no_names_cannot_shift_unseen(run):
    run("fit bare.csv --target c14 -o m --model tree", bare=TABLE.write_csv(include_header=False))
    assert run("predict m new.csv", new=TABLE[:, :-1].write_csv(include_header=False)).status == 0
    numbered = TABLE.with_row_index().write_csv(include_header=False)
    assert "c1 to c15, but the model was trained on c1 to c14" in run("predict m new.csv", new=numbered).err


def test_scoring_a_scored_file_keeps_both_predictions(run):
    again = run("predict forest.weald scored.csv", scored=run("predict forest.weald heart.csv").out).table
    assert again["prediction"].equals(again["prediction_2"])


def test_a_model_from_python_reads_files_too(run):
    X = TABLE["age", "cholesterol"]
    model = weald.DecisionTreeClassifier().fit(X.to_numpy(), TABLE["disease", "exercise_angina"].to_numpy())
    weald.save(model, "m")
    scored = run("predict m two.csv", two=X.write_csv()).table
    assert (scored["prediction_1", "prediction_2"].cast(int).to_numpy() == model.predict(X.to_numpy())).all()
    assert "trained on 2 with no names" in run("predict m heart.csv").err
    weald.save(weald.DecisionTreeClassifier().fit(pl.DataFrame({"at": ["NA", None, None]}), [1, 0, 0]), "m")
    assert run("predict m at.csv", at="at,n\nNA,1\n?,2\n").table["prediction"].to_list() == ["1", "0"]


@pytest.mark.parametrize(
    ("trained", "given", "complaint"),
    [
        ("{}%", "{}", "has no % sign"),
        ("{}%", "0.{}", "has no % sign"),
        ("{}", "{}%", "is a percentage"),
        ("{}%", "{}%", None),
        ("0.{}", "{}%", None),
    ],
)
def test_percentages_keep_their_scale(run, trained, given, complaint):
    old, new = (beside_heart(share=[form.format(age) for age in TABLE["age"]]) for form in (trained, given))
    run("fit old.csv --target disease --drop age -o m.weald --trees 5", old=old)
    outcome = run("predict m.weald new.csv", new=new)
    if complaint:
        assert outcome.status == 2 and "line 2, column 'share'" in outcome.err and complaint in outcome.err
    else:
        assert outcome.table["p_1"].equals(run("predict m.weald old.csv").table["p_1"])


def test_a_format_that_stores_fractions_may_stand_in_for_percentages(run):
    run("fit old.csv --target disease -o m.weald --trees 5", old=beside_heart(share=[f"{a}%" for a in TABLE["age"]]))
    weald.read_table("old.csv").write_parquet("fractions.parquet")
    TABLE.with_columns(share="age").write_parquet("wholes.parquet")
    expected = run("predict m.weald old.csv").table["p_1"]
    assert run("predict m.weald fractions.parquet").table["p_1"].equals(expected)
    assert "has no % sign" in run("predict m.weald wholes.parquet").err


def test_a_model_remembers_the_century(run):
    table = "born,y\n" + "".join(f"15 Jan {year},{int(year < 40)}\n" for year in [25, 35, 55, 65] * 3)
    run("fit t.csv --target y -o m.weald --model tree --plain --last-year 2000", t=table)
    assert run("predict m.weald new.csv", new="born,id\n15 Jan 30,a\n").table["prediction"][0] == "1"


def test_a_submission_has_only_the_named_columns_and_the_prediction(run):
    whole = run("predict forest.weald heart.csv").table
    ids = beside_heart(id=[f"00{row}" for row in range(303)])
    submission = run("predict forest.weald ids.csv --columns ID --as-target", ids=ids).table
    assert submission.columns == ["id", "disease"]
    assert submission["id"][7] == "007"
    assert submission["disease"].equals(whole["prediction"])
    for columns, expected in ("sex,age,p_1", ["sex", "age", "prediction", "p_1"]), ("prediction", ["prediction"]):
        assert run(f"predict forest.weald heart.csv --columns {columns}").table.equals(whole[expected])

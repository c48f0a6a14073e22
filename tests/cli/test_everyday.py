"""fit, predict, evaluate and show, as a user runs them."""

import gzip
import io
import json
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import weald
from weald.cli import COMMANDS, main
from weald.data.tables.formats import delimited

from support import HEART, public_data

TEXT = HEART.read_text()
TABLE = weald.read_table(HEART)
WEALD = [sys.executable, "-m", "weald"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pl.read_csv(io.StringIO(self.out), infer_schema=False)


@pytest.fixture(scope="module")
def forest(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "forest.weald"
    assert main(["fit", str(HEART), "--target", "Disease", "-o", str(path), "--trees", "10"]) == 0
    return path


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, forest):
    """Run a command line in a folder that holds heart.csv, forest.weald and the given CSV files."""
    monkeypatch.chdir(tmp_path)
    Path("heart.csv").write_text(TEXT)
    Path("forest.weald").write_bytes(forest.read_bytes())

    def run(line, **files):
        for name, text in files.items():
            Path(f"{name}.csv").write_text(text, encoding="utf-8")
        capsys.readouterr()
        return Outcome(main(line.split()), *capsys.readouterr())

    return run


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


def test_evaluate_agrees_with_scikit_learn(run):
    assert run("fit heart.csv --target disease -o m --model tree --max-depth 2").status == 0
    predicted = weald.load("m").predict(TABLE)
    scores = json.loads(run("evaluate m heart.csv --json").out)
    assert scores["f1"] == pytest.approx(metrics.f1_score(TABLE["disease"], predicted))
    assert scores["confusion"] == metrics.confusion_matrix(TABLE["disease"], predicted).tolist()
    assert f"{scores['accuracy']:.1%}" in run("evaluate m heart.csv").out
    run("fit heart.csv --target age -o m --model tree --max-depth 2")
    r2 = metrics.r2_score(TABLE["age"], weald.load("m").predict(TABLE))
    assert json.loads(run("evaluate m heart.csv --json").out)["r2"] == pytest.approx(r2)


@pytest.mark.parametrize("positive", [">0", "1,2,3", "2,3"])
def test_merged_classes_are_merged_again_and_blank_targets_are_counted(run, positive):
    fitted = run(f"fit heart.csv --target vessels --positive {positive} -o m --model tree")
    scored = run("evaluate m heart.csv --json")
    assert "Left out 4 of 303 rows" in fitted.err and "Left out 4 of 303 rows" in scored.err
    assert json.loads(scored.out)["accuracy"] == 1


@pytest.mark.parametrize("positive", [">0", "1,2,3", "2,3"])
def test_a_file_with_no_record_of_its_merge_is_merged_by_its_classes_names(run, positive):
    run(f"fit heart.csv --target vessels --positive {positive} -o m --model tree")
    with zipfile.ZipFile("m") as new, zipfile.ZipFile("old", "w") as old:
        description = json.loads(new.read("model.json"))
        del description["merge"]
        for name in new.namelist():
            old.writestr(name, json.dumps(description) if name == "model.json" else new.read(name))
    assert weald.load("old").merge == weald.load("m").merge is not None


def test_the_census_test_file_is_scored_despite_its_title_and_full_stops(run):
    run(f"fit {public_data('wild/adult.data')} --target c15 -o m --trees 10")
    scores = json.loads(run(f"evaluate m {public_data('wild/adult.test')} --json").out)
    assert (scores["rows"], scores["positive"], scores["per_class"][">50K"]["rows"]) == (3000, ">50K", 725)
    assert scores["accuracy"] > 0.8


def test_fit_asks_about_a_leak(run):
    leaky = TABLE.with_columns(ward=pl.col("disease").replace_strict({0: "home", 1: "cardiac"})).write_csv()
    asked = run("fit leaky.csv --target disease -o m --model tree", leaky=leaky)
    assert asked.status == 2 and "--keep ward" in asked.err and "--drop ward" in asked.err and not Path("m").exists()
    run("fit leaky.csv --target disease -o m --model tree --drop ward")
    assert "ward" not in weald.load("m").schema.names
    run("fit leaky.csv --target disease -o m --model tree --keep ward --drop age")
    assert weald.load("m").schema.names == [*TABLE.columns[1:-1], "ward"]


@pytest.mark.parametrize("order", [list, sorted])
def test_fit_saves_no_model_of_noise(run, order):
    used = order(np.random.default_rng(0).choice(90_000, 100, replace=False))
    bills = "kwh,rooms,bill\n" + "".join(f"{kwh},{kwh % 7},{kwh * 0.3:.2f}\n" for kwh in used)
    assert "--keep kwh" in run("fit t.csv --target bill -o m", t=bills).err
    names = "name,same,y\n" + "".join(f"n{kwh},1,{kwh % 2}\n" for kwh in used)
    assert "no column is left" in run("fit t.csv --target y -o m", t=names).err
    assert not Path("m").exists()


@pytest.mark.parametrize("rows", [pl.lit(True), pl.col("disease") == 1])
def test_a_column_that_is_blank_in_one_small_file_is_no_leak(run, rows):
    small = TABLE[250:].filter(rows).with_columns(age=None).write_csv()
    files = {"a": TABLE[:125].write_csv(), "b": TABLE[125:250].write_csv(), "c": small}
    assert run("fit a.csv b.csv c.csv --target disease -o m --model tree", **files).status == 0
    assert "age" in weald.load("m").schema.names


def test_predictions_replace_only_predictions(run):
    assert run("predict forest.weald heart.csv -o mine.csv", mine=TEXT).status == 2
    assert Path("mine.csv").read_text() == TEXT
    assert [run("predict forest.weald heart.csv -o out.csv.gz").status for _ in range(2)] == [0, 0]


def test_whole_numbers_taken_as_classes_get_a_hint(run):
    fit = "fit heart.csv --target vessels -o m --model tree"
    assert "--task regression" in run(fit).err and "--task" not in run(f"{fit} --task classification").err
    assert "--task regression" in run("baseline heart.csv --target vessels --plain").out


def test_lookahead_and_pruning_reach_the_tree(run):
    run("fit heart.csv --target disease -o m --model tree --max-depth 3 --lookahead 4 --ccp-alpha cv")
    library = weald.DecisionTreeClassifier(max_depth=3, lookahead=4, ccp_alpha="cv", random_state=42)
    library.fit(TABLE.drop("disease"), TABLE["disease"])
    assert np.array_equal(weald.load("m").trees.nodes, library.model_.trees.nodes)


def test_show_prints_and_draws(run):
    run("fit heart.csv --target disease -o m --model tree --max-depth 2")
    assert weald.export_text(weald.load("m")) in run("show m").out
    assert "chest_pain" in run("show forest.weald").out
    assert run("show m --plot tree.png").status == 0
    assert Path("tree.png").read_bytes().startswith(b"\x89PNG")


def test_text_from_a_file_cannot_drive_the_terminal(run):
    text = TEXT.replace("thal", "\x1b[2Jthal").replace("asymptomatic", "\x1b[31m", 1)
    outcomes = [
        run("fit odd.csv --target disease -o m --model tree", odd=text),
        run("show m"),
        run("predict m heart.csv"),
    ]
    assert "\\x1b[2Jthal" in outcomes[1].out
    assert not any("\x1b" in outcome.out + outcome.err for outcome in outcomes)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit heart.csv --target desease -o m", "did you mean 'disease'"),
        ("fit absent.csv --target disease -o m", "absent.csv: No such file"),
        ("fit heart.csv --target disease -o heart.csv", "overwrite the input"),
        ("fit heart.csv --target disease -o m --lookahead 2", "add --model tree"),
        ("fit heart.csv --target disease -o m --ccp-alpha much", "--ccp-alpha is a number"),
        ("fit heart.csv --target disease -o m --criterion poisson", "'gini', 'entropy'"),
        ("predict forest.weald heart.csv -o ./heart.csv", "overwrite the input"),
        ("predict forest.weald heart.csv -o m.xlsx", "written as CSV"),
        ("predict heart.csv forest.weald", "heart.csv is not a weald model"),
        ("predict forest.weald typo.csv", "no column 'cholesterol'; if 'colesterol' is"),
        ("evaluate forest.weald odd.csv", "odd.csv, line 2, column 'disease': 'maybe' is not one of"),
        ("evaluate forest.weald heart.csv --target age", "one of the model's inputs"),
        ("show forest.weald --tree 11", "has only 10"),
        ("show forest.weald --plot m.gif", ".png, .svg or .pdf"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(run, line, message):
    outcome = run(line, typo=TEXT.replace("cholesterol", "colesterol"), odd=TEXT.replace(",0\n", ",maybe\n", 1))
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err.splitlines()[-1]
    assert sorted(os.listdir()) == ["forest.weald", "heart.csv", "odd.csv", "typo.csv"]
    assert Path("heart.csv").read_text() == TEXT


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(run, command):
    assert f"  weald {command} " in run(f"{command} --help").out.partition("Examples:")[2]
    assert command in run("--help").out


def test_predict_and_show_never_import_scikit_learn(forest):
    lines = [["predict", str(forest), str(HEART)], ["show", str(forest), "--tree", "1"]]
    code = f"import sys, weald.cli as c; exit(any(map(c.main, {lines})) or 'sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.skipif(os.name != "posix", reason="needs signals and /dev/stdin")
@pytest.mark.parametrize("ending", ["broken pipe", "Ctrl-C"])
def test_a_piped_run_that_is_cut_off_ends_quietly(forest, ending):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*WEALD, "predict", forest, "/dev/stdin"], text=True, **pipes) as process:
        process.stdin.write(TEXT + TEXT.split("\n", 1)[1] * 30)
        process.stdin.close()
        assert process.stdout.readline().startswith("age,")
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 130 if ending == "Ctrl-C" else 1)


def test_compiling_is_announced_once():
    code = (
        "import numba; from weald.cli.terminal import announce_compilation as a; a(); "
        "numba.njit(lambda: 1)(); numba.njit(lambda: 2)()"
    )
    said = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stderr
    assert said.count("once per install") == 1


def beside_heart(**columns):
    return TABLE.with_columns(**{name: pl.Series(cells) for name, cells in columns.items()}).write_csv()


def test_fit_warns_of_a_column_that_decides_alone(run):
    table = beside_heart(marker=TABLE["disease"] + np.linspace(0, 0.5, TABLE.height))
    fit = "fit t.csv --target disease -o m.weald --trees 10"
    assert "Check 'marker', which alone gives an accuracy of" in run(fit, t=table).err
    assert "Check" not in run(fit, t=TEXT).err + run(f"{fit} --plain", t=table).err


def test_fit_audits_as_baseline_does(run):
    rate = TABLE["max_heart_rate"]
    table = TABLE.with_columns(copy=rate * 2, late=pl.Series(np.where(rate > 150, TABLE["age"], np.nan)))
    table.write_parquet("t.parquet")
    fit = "fit t.parquet --target max_heart_rate --positive >150 -o m.weald --trees 2"
    assert "--drop late,copy" in run(fit).err and run(f"{fit} --drop copy,late").status == 0
    used = weald.baseline("t.parquet", "max_heart_rate", positive=">150").metrics["features"]
    assert list(weald.load("m.weald").schema.names) == used and not {"copy", "late"} & set(used)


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


@pytest.mark.parametrize("command", ["fit heart.csv --target disease --trees 2", "export forest.weald --to sql"])
def test_a_table_is_never_replaced_by_a_model_or_an_export(run, command):
    Path("other.txt").write_text(TEXT)
    for name in "other.csv", "other.txt", "new.XLSX", "new.csv.gz":
        outcome = run(f"{command} -o {name}", other=TEXT)
        assert outcome.status == 2 and "a table" in outcome.err
    assert Path("other.csv").read_text() == Path("other.txt").read_text() == TEXT
    assert not list(Path().glob("new*"))


@pytest.mark.parametrize("to", ["sql", "python", "onnx", "dot"])
def test_an_earlier_model_or_export_is_replaced_whatever_its_name(run, to):
    for _ in range(2):
        assert run("fit heart.csv --target disease --model tree -o model").status == 0
        assert run(f"export model --to {to} -o out.txt").status == 0


def test_sensitivity_is_recall(run):
    rates = "80% --specificity 90% --base-rate 1%"
    assert run(f"outcomes --sensitivity {rates}")[:2] == (0, run(f"outcomes --recall {rates}").out)


@pytest.mark.parametrize("kind", ["DecisionTree", "RandomForest"])
@pytest.mark.parametrize(("target", "task"), [("disease", "Classifier"), ("max_heart_rate", "Regressor")])
def test_fit_gives_the_estimators_model_without_importing_scikit_learn(tmp_path, kind, target, task):
    shape = "tree" if kind == "DecisionTree" else "forest"
    line = ["fit", str(HEART), "--target", target, "-o", str(tmp_path / "m.weald"), "--model", shape]
    code = f"import sys, weald.cli; assert weald.cli.main({line}) == 0 and 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    table = weald.read_table(HEART)
    estimator = getattr(weald, kind + task)(random_state=42).fit(table.drop(target), table[target])
    assert weald.load(tmp_path / "m.weald").apply(table).tolist() == estimator.model_.apply(table).tolist()

import re
from pathlib import Path

import pytest

import weald

from support import HEART, public_data


def test_the_heart_example_tunes_on_the_training_rows_and_reports_on_the_rest(example, capsys, monkeypatch):
    script, searched = example("heart_disease"), []
    fit = script.GridSearchCV.fit
    monkeypatch.setattr(script.GridSearchCV, "fit", lambda self, X, y: searched.append(len(y)) or fit(self, X, y))
    script.main([])
    printed = capsys.readouterr().out
    accuracies = dict(re.findall(r"(\w+) on the test rows: accuracy (\S+)", printed))
    assert list(accuracies) == ["Tree", "Forest", "Perceptron"] and min(map(float, accuracies.values())) > 0.7
    assert searched == [242, 242] and len(re.findall(r"weighted avg.* 61\n", printed)) == 3
    assert {path.stem for path in Path("heart-disease").glob("*.png")} == {"distributions", "correlations", "tree"}


@pytest.mark.parametrize("name", ["thyroid", "heart"])
def test_the_textbook_tree_beats_the_commonest_class_and_pruning_shrinks_it(example, capsys, name):
    arguments = [public_data("course/Thyroid_data.csv")] if name == "thyroid" else [HEART, "--target", "disease"]
    example("thyroid").main([*map(str, arguments), "--max-depth", "4"])
    rows = re.findall(r"^(\S.*?) +(\d+) +(0\.\d{4})$", capsys.readouterr().out, re.MULTILINE)
    leaves, accuracy = {row[0]: int(row[1]) for row in rows}, {row[0]: float(row[2]) for row in rows}
    for criterion in ("gini", "entropy"):
        assert leaves[f"{criterion}, pruned"] < leaves[criterion]
        assert accuracy[f"{criterion}, pruned"] > accuracy["commonest class"]


def test_the_weather_app_read_both_ways():
    told = weald.outcomes(precision="80%", npv="90%", alert_rate="30%")
    cells = told.true_positive, told.false_positive, told.false_negative, told.true_negative
    assert told.precision == pytest.approx(0.8) and cells == pytest.approx((0.24, 0.06, 0.07, 0.63))
    caught = weald.outcomes(recall="80%", specificity="90%", alert_rate="30%")
    assert (caught.precision, caught.base_rate) == pytest.approx((16 / 21, 2 / 7))
    assert told.likeliest == caught.likeliest == "true_negative"

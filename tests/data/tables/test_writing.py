import csv
import io

import polars as pl

from weald.data.tables import write_csv


def test_formulas_stay_text_and_numbers_are_left_alone():
    formulas = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1", "-A1"]
    harmless = ["-1", "+2.5e-3", "-1,5", "-3%", "a=b", 'say "x",\ny']
    stream = io.BytesIO()
    write_csv(pl.DataFrame({"=name": formulas + harmless, "^n.*$": -1}), stream)
    header, *rows = csv.reader(io.StringIO(stream.getvalue().decode()))
    assert header == ["'=name", "^n.*$"]
    assert rows == [[text, "-1"] for text in ["'" + formula for formula in formulas] + harmless]

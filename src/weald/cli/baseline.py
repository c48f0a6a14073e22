"""weald baseline: from a table to a leak-checked comparison."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from weald.cli.reading import read_aloud, with_reading_options
from weald.cli.terminal import notice
from weald.data.tables import ReadOptions
from weald.demo import DEMO, DEMO_CREDIT, DEMO_TARGET
from weald.errors import InputError
from weald.progress import progress
from weald.report import terminal
from weald.report.api import Baseline, make_options
from weald.report.folder import FOLDER, REPORT, check_folder
from weald.report.phrases import code


def _option(flag: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


Text = str | None
Texts = list[str] | None


@with_reading_options
def run(
    reading: ReadOptions,
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE", help="Read as one table.")] = None,
    target: Annotated[Text, _option("--target", "The column to predict; by default the last.", "COL")] = None,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="Where to write.")] = Path(FOLDER),
    demo: Annotated[bool, _option("--demo", "Run on a small table of heart patients.")] = False,
    positive: Annotated[Text, _option("--positive", "A label, a list or a comparison like '>0'.", "LABEL")] = None,
    task: Annotated[Text, _option("--task", "classification or regression.", "TASK")] = None,
    drop: Annotated[Texts, _option("--drop", "Leave out these columns.", "COLS")] = None,
    keep: Annotated[Texts, _option("--keep", "Use these columns, whatever the audit says.", "COLS")] = None,
    test: Annotated[list[Path] | None, _option("--test", "Hold out this file's rows.", "FILE")] = None,
    time: Annotated[Text, _option("--time", "Hold out the latest rows by this column.", "COL")] = None,
    group: Annotated[Text, _option("--group", "Keep rows that share this value together.", "COL")] = None,
    folds: Annotated[int | None, _option("--folds", "Cross-validate with this many folds.", "K")] = None,
    test_size: Annotated[Text, _option("--test-size", "Hold out this share of rows, once.", "RATE")] = None,
    max_fpr: Annotated[Text, _option("--max-fpr", "Keep false positives within this rate.", "RATE")] = None,
    base_rate: Annotated[Text, _option("--base-rate", "How common positives are in use.", "RATE")] = None,
    tune: Annotated[bool, _option("--tune", "Search settings inside the training rows.")] = False,
    also: Annotated[Text, _option("--also", "Add a scaled linear reference.", "perceptron")] = None,
    plain: Annotated[bool, _option("--plain", "No audit, and scikit-learn's train_test_split.")] = False,
    impute: Annotated[Text, _option("--impute", "Fill blanks with the training median.", "median")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seed of the split and the models.")] = 42,
    jobs: Annotated[int, _option("--jobs", "Threads; by default, one a core.", "N")] = -1,
) -> None:
    """Leave out the leaks, compare a dummy, a small tree and a forest on held-out rows, and write a report.

    \b
    Examples:
      weald baseline --demo
      weald baseline patients.csv --target stage --positive '>0' --group hospital
      weald baseline benign.csv malware.csv --target label --max-fpr 1% --base-rate 0.1%
    """
    if demo and files:
        raise InputError("name a table to read, or use --demo, but not both")
    if not demo and not files:
        raise InputError("name a table to read, or use --demo")
    options = make_options(
        target=DEMO_TARGET if demo and target is None else target,
        positive=positive,
        task=task,
        drop=drop or (),
        keep=keep or (),
        time=time,
        group=group,
        folds=folds,
        test_size=test_size,
        max_fpr=max_fpr,
        base_rate=base_rate,
        tune=tune,
        also=also,
        plain=plain,
        impute=impute,
        seed=seed,
        n_jobs=jobs,
    )
    paths = (files or [DEMO]) + (test or [])
    check_folder(output, paths)
    if demo:
        notice(f"Demo: {DEMO_CREDIT}")
    source = read_aloud(paths, reading, drop or ())
    with progress("Auditing") as update:
        outcome = Baseline(source, options, reading, len(test or []), update)
        update(done=1, total=1, label="Writing the report")
        outcome.save(output)
    written = f"{code(output / REPORT, 1000)}, with metrics, predictions and models"
    print(terminal.summary(outcome.result, outcome.findings, written, sys.stdout))

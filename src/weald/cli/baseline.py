"""weald baseline: from a table to a leak-checked comparison."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from weald.cli.follow_up import Duration, Entry, Horizon
from weald.cli.outputs import Force
from weald.cli.reading import read_aloud, with_reading_options
from weald.cli.terminal import notice, option, table_files
from weald.data.tables import ReadOptions
from weald.demo import DEMO, DEMO_CREDIT, DEMO_TARGET
from weald.errors import InputError
from weald.evaluation.baseline.options import Options
from weald.progress import progress
from weald.report import terminal
from weald.report.folder import FOLDER, REPORT, check_folder
from weald.report.phrases import code
from weald.workflows.baseline import baseline_of

Text = str | None
Texts = list[str] | None


@with_reading_options
def run(
    reading: ReadOptions,
    files: Annotated[list[Path] | None, table_files("One file, or several that are read as one table.")] = None,
    target: Annotated[Text, option("The column to predict; by default the last.", "COL", "--target")] = None,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="Where to write.")] = Path(FOLDER),
    force: Force = False,
    demo: Annotated[bool, option("Run on a small table of heart patients.", None, "--demo")] = False,
    positive: Annotated[
        Text, option('The class to detect: a label, a list, or a test like ">0".', "LABEL", "--positive")
    ] = None,
    task: Annotated[Text, option("classification or regression.", "TASK", "--task")] = None,
    duration: Duration = None,
    entry: Entry = None,
    horizon: Horizon = None,
    drop: Annotated[Texts, option("Leave out these columns.", "COLS", "--drop")] = None,
    keep: Annotated[Texts, option("Use these columns even if they look like leaks or ids.", "COLS", "--keep")] = None,
    text: Annotated[Texts, option("Read these columns as free text, and learn their words.", "COLS", "--text")] = None,
    test: Annotated[list[Path] | None, option("Hold out this file's rows.", "FILE", "--test")] = None,
    time: Annotated[Text, option("Hold out the latest rows by this column.", "COL", "--time")] = None,
    group: Annotated[Text, option("Keep rows that share its value on one side of the split.", "COL", "--group")] = None,
    by: Annotated[Text, option("Give the scores for each value of this column.", "COL", "--by")] = None,
    folds: Annotated[int | None, option("Cross-validate with this many folds.", "K", "--folds")] = None,
    test_size: Annotated[Text, option("Hold out this share of rows, once.", "RATE", "--test-size")] = None,
    max_fpr: Annotated[
        Text, option("The highest false-positive rate to allow; also fits a rule list.", "RATE", "--max-fpr")
    ] = None,
    base_rate: Annotated[
        Text, option("The share of positives where the model will be used.", "RATE", "--base-rate")
    ] = None,
    tune: Annotated[bool, option("Search hyperparameters, on training rows only.", None, "--tune")] = False,
    metric: Annotated[
        Text, option("Rank by auc, brier, accuracy, f1, r2, mae or another metric.", "NAME", "--metric")
    ] = None,
    log_target: Annotated[bool, option("Learn the logarithm of a skewed amount.", None, "--log-target")] = False,
    also: Annotated[Texts, option("Also compare with this model: linear or perceptron.", "MODEL", "--also")] = None,
    plain: Annotated[
        bool, option("Skip the check for leaks, and split as train_test_split does.", None, "--plain")
    ] = False,
    impute: Annotated[Text, option("Fill missing numbers with the training median.", "median", "--impute")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seed of the split and the models.")] = 42,
    n_jobs: Annotated[int, option("Threads; by default, one a core.", "N", "--jobs")] = -1,
) -> None:
    """Leave out the leaks, compare a dummy, a small tree and two forests on held-out rows, and write a report.

    \b
    Examples:
      weald baseline --demo
      weald baseline patients.csv --target stage --positive ">0" --group hospital
      weald baseline trial.csv --target death --duration days --horizon 365
      weald baseline benign.csv malware.csv --target label --max-fpr 1% --base-rate 0.1%
    """
    if demo and files:
        raise InputError("name a table to read, or use --demo, but not both")
    if not demo and not files:
        raise InputError("name a table to read, or use --demo")
    given: dict[str, Any] = locals() | {"target": DEMO_TARGET if demo and target is None else target}
    options = Options(**{field.name: given[field.name] for field in fields(Options) if given[field.name] is not None})
    paths = (files or [DEMO]) + (test or [])
    check_folder(output, paths, options, force)
    if demo:
        notice(f"Demo: {DEMO_CREDIT}")
    source = read_aloud(paths, reading, drop or ())
    with progress("Auditing") as update:
        outcome = baseline_of(source, options, reading, len(test or []), update)
        update(done=1, total=1, label="Writing the report")
        outcome.save(output, force=force)
    written = f"{code(output / REPORT, 1000)}, with metrics, predictions and models"
    print(terminal.summary(outcome.result, outcome.findings, written, sys.stdout))

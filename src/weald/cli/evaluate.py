"""weald evaluate: score a saved model against the truth."""

import json
from typing import Annotated

import typer

from weald.cli.follow_up import Duration, Entry, Horizon
from weald.cli.reading import Jobs, ModelFile, TableFile, read_for_model, with_reading_options
from weald.cli.terminal import notice
from weald.cli.threshold import Threshold, load_at
from weald.data.tables import ReadOptions
from weald.errors import InputError
from weald.report.evaluation import evaluation_record, evaluation_text
from weald.wording import printable
from weald.workflows.evaluate import Evaluation, truth_column
from weald.workflows.evaluate_survival import SurvivalEvaluation


@with_reading_options
def run(
    reading: ReadOptions,
    model_file: ModelFile,
    file: TableFile,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The true values; by default as in training.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Which of two classes is the one to detect.")
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="COL", help="Give the scores for each of its values.")] = None,
    duration: Duration = None,
    entry: Entry = None,
    horizon: Horizon = None,
    threshold: Threshold = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    jobs: Jobs = None,
) -> None:
    """Score a model on a table whose target is known. Use rows that it was not trained on.

    \b
    Examples:
      weald evaluate forest.weald next_month.csv
      weald evaluate forest.weald other_site.xlsx --target outcome --by ward --json
      weald evaluate odd.weald traffic.csv --target label --positive attack
    """
    model = load_at(model_file, threshold, positive, jobs).with_horizons(() if horizon is None else horizon)
    truth = truth_column(model, target, model_file)
    evaluation = Evaluation(model, file, truth.name, reading, notice, positive, by, jobs or -1)
    if model.hazard:
        evaluation = SurvivalEvaluation(**vars(evaluation), duration=duration, entry=entry)
    elif duration or entry:
        raise InputError(f"--duration and --entry are for a model of the time to an event, which {model_file} is not")
    found = evaluation.run(read_for_model(file, model, reading, truth))
    print(json.dumps(evaluation_record(found), indent=2) if as_json else printable(evaluation_text(found)))

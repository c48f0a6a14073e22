"""weald fit: train on every row and save the model."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from weald.cli.cluster import Cluster, needs_cluster, on_cluster
from weald.cli.follow_up import Duration, Entry, Horizon
from weald.cli.outputs import Force, check_model_may_replace, check_not_a_table
from weald.cli.reading import Jobs, read_aloud, with_reading_options
from weald.cli.show import describe_model
from weald.cli.terminal import notice, option, table_files
from weald.data.tables import ReadOptions
from weald.errors import InputError
from weald.evaluation.baseline.options import Options, flag
from weald.evaluation.dataset import Dataset
from weald.evaluation.scores.outcomes import parse_rate
from weald.files import check_output
from weald.learners import FOREST, LEARNERS, Learner, learners_for, with_settings
from weald.model.file import save
from weald.model.model import Model
from weald.training.parameters import usual_parameters
from weald.wording import printable
from weald.workflows.fit import Fitting

_FLAGS = {"class_weight": "--balanced", "n_estimators": "--trees"}  # of the settings whose flag has another name
_USUAL_BUDGET = "1%"  # of a learner that needs one


@with_reading_options
def run(
    reading: ReadOptions,
    files: Annotated[list[Path], table_files("Read as one table; or a folder of Parquet.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The .weald file to write.")],
    force: Force = False,
    target: Annotated[str | None, option("The column to predict; an isolation forest has none.", "COL")] = None,
    model: Annotated[
        str, option(f"One of {', '.join(LEARNERS)}; by default, {FOREST.name}.", "KIND", "--model")
    ] = FOREST.name,
    positive: Annotated[
        str | None, option('The class to detect: a label, a list, or a test like ">0".', "LABEL")
    ] = None,
    task: Annotated[str | None, option("classification or regression.", "TASK")] = None,
    log_target: Annotated[bool, typer.Option("--log-target", help="Learn the logarithm of a skewed amount.")] = False,
    duration: Duration = None,
    entry: Entry = None,
    horizon: Horizon = None,
    drop: Annotated[list[str] | None, option("Leave out these columns.", "COLS")] = None,
    keep: Annotated[list[str] | None, option("Use these columns even if they look like leaks or ids.", "COLS")] = None,
    text: Annotated[list[str] | None, option("Read these columns as free text, and learn their words.", "COLS")] = None,
    plain: Annotated[bool, typer.Option("--plain", help="Skip the check for leaks and ids.")] = False,
    group: Annotated[
        str | None, option("Hold rows that share its value out together when the model checks itself.", "COL")
    ] = None,
    max_fpr: Annotated[
        str | None, option("The highest false-positive rate to allow; for rules, 1% by default.", "RATE")
    ] = None,
    max_rules: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=64, help="The most rules; 8 by default.")
    ] = None,
    max_depth: Annotated[int | None, option("The most splits on a path.", "N", least=1)] = None,
    max_leaf_nodes: Annotated[int | None, option("The most leaves in a tree.", "N", least=2)] = None,
    min_samples_leaf: Annotated[int | None, option("The fewest rows in a leaf.", "N", least=1)] = None,
    max_features: Annotated[int | None, option("How many columns each split chooses from.", "N", least=1)] = None,
    criterion: Annotated[str | None, option("gini, entropy, squared_error, absolute_error, poisson.", "NAME")] = None,
    balanced: Annotated[bool, typer.Option("--balanced", help="Give every class the same weight.")] = False,
    trees: Annotated[int | None, option("Trees in a forest; 100 by default.", "N", least=1)] = None,
    lookahead: Annotated[
        int | None, option("Weigh N splits by the subtrees they lead to (a tree).", "N", least=0)
    ] = None,
    ccp_alpha: Annotated[str | None, option("Pruning strength, or cv to choose it (a tree).", "X|cv")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seed of the model.")] = 42,
    jobs: Jobs = None,
    cluster: Cluster = None,
    rows_per_tree: Annotated[
        int | None, option("On a cluster; by default, as many as memory allows.", "N", least=100)
    ] = None,
) -> None:
    """Train a model, and save it. Ids are left out. It stops at a suspected leak, until you --drop or --keep that.

    \b
    Examples:
      weald fit heart.csv --target disease -o forest.weald
      weald fit heart.csv --target disease -o tree.weald --model tree --max-depth 3 --lookahead 8
      weald fit houses.xlsx --target price -o price.weald --model refined --drop street
      weald fit trial.csv --target death --duration days -o survival.weald
      weald fit files.csv --target malware -o rules.weald --model rules --max-fpr 1% --group family
      weald fit traffic.csv -o odd.weald --model isolation --max-fpr 0.5%
    """
    check_output(output, files)
    settings = {
        "max_depth": max_depth,
        "max_leaf_nodes": max_leaf_nodes,
        "min_samples_leaf": min_samples_leaf,
        "max_features": max_features,
        "criterion": criterion,
        "class_weight": "balanced" if balanced else None,
        "n_estimators": trees,
        "lookahead": lookahead or None,
        "ccp_alpha": _pruning(ccp_alpha),
        "max_rules": max_rules,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    if model not in LEARNERS:
        raise InputError(f"--model is one of {', '.join(LEARNERS)}, not {model!r}")
    if model not in (learners := learners_for(duration is not None)):
        raise InputError(f"with --duration, --model is {' or '.join(learners)}, not {model!r}")
    learner = learners[model]
    if max_fpr is None and learner.needs_budget:
        max_fpr = _USUAL_BUDGET
    options = Options(
        target=target,
        positive=positive,
        task=task,
        duration=duration,
        entry=entry,
        horizon=horizon,
        log_target=log_target,
        drop=drop or (),
        keep=keep or (),
        text=text or (),
        group=group,
        plain=plain,
        max_fpr=None if max_fpr is None else parse_rate(max_fpr, "--max-fpr"),
        seed=seed % 2**32,
        n_jobs=jobs or -1,
    )
    _check_settings(settings, learner)
    _check_target(options, learner)
    if has_workers := needs_cluster(cluster, files):
        _check_for_cluster(options, learner)
    with on_cluster(cluster, files, reading, output, jobs) as remote:
        check_not_a_table(output, "a model", ".weald")
        check_model_may_replace(output, force)
        if rows_per_tree and not remote:
            raise InputError("--rows-per-tree is for a folder of Parquet files, or Parquet files with --cluster")

        def fit_remotely(sample: Dataset) -> Model:
            assert remote is not None
            parameters = usual_parameters(sample.target.task, learner.name, **settings)
            fit = remote.fit(sample.features, sample.target, parameters, options.seed, rows_per_tree)
            return with_settings(fit.model, settings, options.seed)

        source = remote.sample(target) if remote and target else read_aloud(files, reading, drop or ())
        fitted = Fitting(learner, settings, options, notice, has_workers, fit_remotely if remote else None).run(source)
    save(fitted, output, n_jobs=options.n_jobs)
    print(printable(f"Wrote {output}: {describe_model(fitted)}"))


def _pruning(given: str | None) -> float | str | None:
    if given is None or given == "cv":
        return given
    with suppress(ValueError):
        if 0 <= (alpha := float(given)) < float("inf"):
            return alpha
    raise InputError(f"--ccp-alpha is a number from 0 up, or cv, not {given!r}")


def _check_settings(settings: dict[str, Any], learner: Learner) -> None:
    for name in settings:
        if name not in learner.settings:
            given = _FLAGS.get(name, flag(name))
            if learner is not LEARNERS[learner.name]:
                raise InputError(f"{given} is not for {learner.a_title}; leave it out")
            others = " or ".join(other.name for other in LEARNERS.values() if name in other.settings)
            raise InputError(f"{given} is not for --model {learner.name}; leave it out, or use --model {others}")
    if learner is FOREST and settings.get("ccp_alpha") == "cv":
        raise InputError("--ccp-alpha cv is for a single tree; add --model tree")


def _check_target(options: Options, learner: Learner) -> None:
    needs_target = any(task.has_target for task in learner.tasks)
    if needs_target and options.target is None:
        raise InputError("name the column to predict with --target, or find odd rows with --model isolation")
    if not needs_target and options.text:
        raise InputError(f"--text learns what words tell of a target, and {learner.a_title} has none")
    if not needs_target and (options.target or options.positive or options.task or options.log_target):
        raise InputError(f"{learner.a_title} has no target; leave out a column of labels with --drop")


def _check_for_cluster(options: Options, learner: Learner) -> None:
    if options.duration is not None:
        raise InputError("--duration is not for --cluster or folders; it needs files on one machine")
    if learner is not FOREST or options.max_fpr is not None:
        refused = "--max-fpr" if learner is FOREST else f"--model {learner.name}"
        raise InputError(f"--cluster and folders are for a forest with no budget; {refused} needs files on one machine")
    if options.text:
        raise InputError("--text is not for --cluster or folders; it needs files on one machine")
    if options.log_target:
        raise InputError("--log-target is not for --cluster or folders; it needs files on one machine")

"""weald fit: train on every row and save the model."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from weald.cli.cluster import Cluster, needs_cluster, on_cluster
from weald.cli.fit_models import no_target, train
from weald.cli.outputs import Force, check_model_may_replace, check_not_a_table
from weald.cli.reading import Jobs, read_aloud, with_reading_options
from weald.cli.show import describe_model
from weald.cli.terminal import notice, option, table_files
from weald.data.tables import ReadOptions, Source, match_column, match_columns
from weald.errors import InputError
from weald.evaluation.audit.screen import choose_columns, labelled_rows
from weald.evaluation.audit.suspects import Suspect
from weald.evaluation.baseline.decisive import decisive_columns_unsplit
from weald.evaluation.baseline.design import Dataset
from weald.evaluation.baseline.options import Options, flag
from weald.evaluation.grouping import group_rows, relations_of
from weald.evaluation.scores.outcomes import parse_rate
from weald.evaluation.shift import by_reliance, with_summary
from weald.evaluation.target import TargetColumn, check_alert_class, check_logarithm, prepare_target
from weald.evaluation.wild_targets import wild_targets
from weald.files import check_output
from weald.model.criteria import CRITERIA
from weald.model.file import save
from weald.model.model import Model, ModelKind
from weald.progress import progress
from weald.report.phrases import alone_gives
from weald.training.parameters import usual_parameters
from weald.wording import listing, printable

_OF_TREES = ("--max-depth", "--max-leaf-nodes", "--min-samples-leaf", "--max-features", "--criterion", "--balanced")
_TAKES = {  # of the options that set a model's parameters
    "tree": (*_OF_TREES, "--ccp-alpha", "--lookahead"),
    "forest": (*_OF_TREES, "--ccp-alpha", "--trees"),
    "refined": (),
    "rules": ("--max-rules",),
    "isolation": ("--trees",),
}
_FLAGS = {"class_weight": "--balanced", "n_estimators": "--trees"}
_MOST_NAMED = 10
_TREES_TO_RANK_BY, _NODES_TO_RANK_BY = 25, 2**21


@with_reading_options
def run(
    reading: ReadOptions,
    files: Annotated[list[Path], table_files("Read as one table; or a folder of Parquet.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The .weald file to write.")],
    force: Force = False,
    target: Annotated[str | None, option("The column to predict; an isolation forest has none.", "COL")] = None,
    model: Annotated[ModelKind, option("tree, forest, refined, rules or isolation.", "KIND", "--model")] = "forest",
    positive: Annotated[str | None, option('A label, a list or a comparison like ">0".', "LABEL")] = None,
    task: Annotated[str | None, option("classification or regression.", "TASK")] = None,
    log_target: Annotated[bool, typer.Option("--log-target", help="Learn the logarithm of a skewed amount.")] = False,
    drop: Annotated[list[str] | None, option("Leave out these columns.", "COLS")] = None,
    keep: Annotated[list[str] | None, option("Use these columns, whatever the audit says.", "COLS")] = None,
    plain: Annotated[bool, typer.Option("--plain", help="No audit: use every column.")] = False,
    group: Annotated[str | None, option("Rows that share its value are held out together.", "COL")] = None,
    max_fpr: Annotated[
        str | None, option("Keep false positives within this; for rules, 1% by default.", "RATE")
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
    """Train a model, and save it. Ids are left out; a suspected leak is yours to settle.

    \b
    Examples:
      weald fit heart.csv --target disease -o forest.weald
      weald fit heart.csv --target disease -o tree.weald --model tree --max-depth 3 --lookahead 8
      weald fit houses.xlsx --target price -o price.weald --model refined --drop street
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
    budget = parse_rate(max_fpr or "1%", "--max-fpr") if max_fpr is not None or model == "rules" else None
    options = Options(
        seed=seed % 2**32, n_jobs=jobs or -1, max_fpr=budget, group=group, plain=plain, log_target=log_target
    )
    _check_for_model(settings, model)
    if model == "isolation" and (target or positive or task or log_target):
        raise InputError("an isolation forest has no target; leave out a column of labels with --drop")
    if model != "isolation" and target is None:
        raise InputError("name the column to predict with --target, or find odd rows with --model isolation")
    if (is_shared := needs_cluster(cluster, files)) and (model != "forest" or budget):
        refused = "--max-fpr" if model == "forest" else f"--model {model}"
        raise InputError(f"--cluster and folders are for a forest with no budget; {refused} needs files on one machine")
    if is_shared and log_target:
        raise InputError("--log-target is not for --cluster or folders; it needs files on one machine")
    with on_cluster(cluster, files, reading, output, jobs) as remote:
        check_not_a_table(output, "a model", ".weald")
        check_model_may_replace(output, force)
        if rows_per_tree and not remote:
            raise InputError("--rows-per-tree is for a folder of Parquet files, or Parquet files with --cluster")
        source = remote.sample(target) if remote and target else read_aloud(files, reading, drop or ())
        if target is None:
            truth = no_target(source.frame)
        else:
            column = source.frame[match_column(target, source.frame.columns, str(files[0]))]
            truth = prepare_target(column, positive, task)
            _check_for_task(settings, truth, model, options)
        if truth.may_be_a_quantity and task is None:
            notice(f"Took {truth.name!r} as {len(truth.names)} classes; for a quantity, use --task regression.")
        if truth.n_missing and not remote:
            notice(f"Left out {truth.n_missing:,} of {len(truth.known):,} rows, which have no {truth.name!r}.")
        if not remote and (wild := wild_targets(source, truth, log_target)):
            notice(wild)
        rows = _rows(source, truth, drop or [], keep or [], options)
        if remote:
            parameters = usual_parameters(truth.task, model, **settings)
            fitted = remote.fit(rows.features, truth, parameters, options.seed, rows_per_tree).model
        else:  # on a cluster too, the table is at hand and only the growing is shared out
            fitted = train(model, rows, settings, options, is_shared)
    if target is not None:
        fitted = replace(fitted, target=truth.name, positive=truth.positive, merge=truth.merge)
    if target is not None and not plain:
        _warn_of_decisive_columns(fitted, rows, replace(options, max_fpr=None))
    save(with_summary(replace(fitted, conventions=source.conventions), rows.features), output, n_jobs=options.n_jobs)
    print(printable(f"Wrote {output}: {describe_model(fitted)}"))


def _pruning(given: str | None) -> float | str | None:
    if given is None or given == "cv":
        return given
    with suppress(ValueError):
        if 0 <= (alpha := float(given)) < float("inf"):
            return alpha
    raise InputError(f"--ccp-alpha is a number from 0 up, or cv, not {given!r}")


def _check_for_model(settings: dict[str, Any], model: str) -> None:
    for given in (_FLAGS.get(name, flag(name)) for name in settings):
        if given not in _TAKES[model]:
            others = " or ".join(kind for kind, flags in _TAKES.items() if given in flags)
            raise InputError(f"{given} is not for --model {model}; leave it out, or use --model {others}")
    if model == "forest" and settings.get("ccp_alpha") == "cv":
        raise InputError("--ccp-alpha cv is for a single tree; add --model tree")


def _check_for_task(settings: dict[str, Any], truth: TargetColumn, model: str, options: Options) -> None:
    if options.max_fpr is not None:
        check_alert_class(truth, "--model rules" if model == "rules" else "--max-fpr")
    if options.log_target:
        check_logarithm(truth)
    allowed = [criterion.name for criterion in CRITERIA.values() if criterion.task == truth.task]
    if settings.get("criterion", allowed[0]) not in allowed:
        raise InputError(f"{truth.name!r} sets a {truth.task} task, so --criterion is one of {listing(allowed)}")
    if truth.task == "regression" and "class_weight" in settings:
        raise InputError(f"--balanced is for classes, but {truth.name!r} is a quantity; see --task")
    if settings.get("criterion") == "poisson" and truth.values.min() < 0:
        raise InputError(f"--criterion poisson is for counts, but {truth.name!r} has negative values")


def _rows(source: Source, truth: TargetColumn, drop: list[str], keep: list[str], options: Options) -> Dataset:
    names, table = source.frame.columns, labelled_rows(source, truth)
    asked = [Suspect(name, "asked", "is named by --drop") for name in match_columns(drop, names) if name != truth.name]
    kept, groups = match_columns(keep, names), [match_column(options.group, table.columns)] if options.group else []
    unnamed = set(groups) - {*kept, *(suspect.column for suspect in asked)}
    asked += [Suspect(name, "asked", "is named by --group") for name in unnamed]
    if len(asked) == table.width:
        raise InputError(f"there is no column to learn {repr(truth.name) if truth.name else 'anything'} from")
    with progress("Auditing"):
        choice = choose_columns(
            source,
            table,
            truth,
            asked,
            kept,
            plain=options.plain,
            groups=groups,
            keeps_constants=True,
            stops_at_leaks=True,
        )
    ids = choice.left_out[len(asked) :]
    for suspect in ids[:_MOST_NAMED]:
        notice(f"Left out {suspect.column!r}, which {suspect.evidence}; --keep {suspect.column!r} uses it.")
    if len(ids) > _MOST_NAMED:
        notice(f"Left out {len(ids) - _MOST_NAMED:,} more; `weald baseline` reports on them all.")
    for doubt in choice.doubts[:_MOST_NAMED]:
        advice = f"--drop {doubt.column!r} leaves it out"
        if doubt.may_be_blanks:
            advice = f"if 0 stands for a blank, use --missing {doubt.column + '=0'!r}"
        notice(f"Check {doubt.column!r}, which {doubt.evidence}; {advice}.")
    for name in choice.possible_ids[:_MOST_NAMED] if options.max_fpr is None else []:
        notice(f"Check {name!r}, which may be a patient or group id; if so, use --group {name!r}.")
    # The learners find related rows by themselves. A threshold is set outside them, and must hold for new groups.
    relations = None if options.max_fpr is None else relations_of(choice.features)
    grouping = group_rows(table, relations, choice.features.columns, groups, choice.ids, choice.possible_ids)
    together = (grouping.sure if options.max_fpr is None else grouping.cautious).groups
    if options.max_fpr is not None and not together.any():
        raise InputError("all rows are one group or copies of one row, so none can be held out to check the budget")
    return Dataset(choice.features, truth, together, times=None)


def _warn_of_decisive_columns(model: Model, rows: Dataset, options: Options) -> None:
    n_trees = min(_TREES_TO_RANK_BY, int(model.trees.node_starts.searchsorted(_NODES_TO_RANK_BY)))
    for name, alone in decisive_columns_unsplit(by_reliance(model, n_trees), rows, options).items():
        notice(
            f"Check {name!r}, which {alone_gives(alone.metrics)}; "
            f"if it is recorded after the answer, --drop {name!r} leaves it out."
        )

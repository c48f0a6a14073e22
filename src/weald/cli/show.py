"""weald show: a model in words or as a picture."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import weald
from weald.cli.outputs import Force, check_may_replace, own_output
from weald.cli.terminal import notice
from weald.errors import InputError
from weald.export.legends import legend_block
from weald.files import check_output
from weald.learners import learners_for
from weald.model.file import load
from weald.model.hazard import time_text
from weald.model.model import Model
from weald.wording import counted, printable

_KIND = "a picture"
_PICTURES = ("png", "svg", "pdf")
_DOTS_AN_INCH = 144
_MOST_COLUMNS = 15
_MOST_CLASSES = 8


def run(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="A .weald file.")],
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the tree: .png, .svg or .pdf.")] = None,
    force: Force = False,
    tree: Annotated[int | None, typer.Option(metavar="N", min=1, help="Which tree of a forest, from 1.")] = None,
    max_depth: Annotated[int | None, typer.Option(metavar="N", min=1, help="Show only so many levels.")] = None,
) -> None:
    """Print a tree, a rule list or the columns that a forest relies on, or draw a tree.

    \b
    Examples:
      weald show tree.weald
      weald show tree.weald --plot tree.png
      weald show forest.weald --tree 1 --max-depth 2
    """
    if plot is not None:
        check_output(plot, [model_file])
        if plot.suffix[1:].lower() not in _PICTURES:
            raise InputError(f"--plot writes .png, .svg or .pdf, which {plot} is not")
        check_may_replace(plot, _KIND, force)
    model = load(model_file)
    if model.kind == "rules":
        if plot or tree or max_depth:
            raise InputError(f"{model_file} is a rule list, which is printed whole; leave out the options")
        print(printable(f"{describe_model(model)}\n\n{weald.export_text(model)}".rstrip("\n")))
        return
    if tree is not None and tree > len(model.trees):
        raise InputError(f"--tree {tree}: {model_file} has only {len(model.trees):,}")
    # A threshold was chosen for the whole forest's vote.
    one = model if model.kind == "tree" else replace(model.member((tree or 1) - 1), threshold=None)
    if plot is not None:
        _draw(one, plot, max_depth)
        which = f": tree {tree or 1} of {len(model.trees):,}" if model.kind != "tree" else ""
        notice(f"Wrote {plot}{which}")
        return
    print(printable(describe_model(model)), end="\n\n")
    if model.kind != "tree" and tree is None:
        print(printable("\n".join(_columns_relied_on(model))))
    else:
        depth_of_last_split = None if max_depth is None else max_depth - 1
        print(printable(weald.export_text(one, max_depth=depth_of_last_split).rstrip("\n")))


def describe_model(model: Model) -> str:
    leaves = f"{model.trees.n_leaves:,} {'leaf' if model.trees.n_leaves == 1 else 'leaves'}"
    if model.rule_counts is not None:
        shape = f"a list of {counted(len(model.rule_counts.caught), 'rule')}"
    elif model.kind == "tree":
        shape = f"a tree of {leaves}"
    else:
        learner = learners_for(model.task.has_follow_up)[model.kind]
        shape = f"{learner.a_title} of {counted(len(model.trees), 'tree')} and {leaves}"
    target = "its target" if model.target is None else repr(model.target)
    if model.hazard:
        target = f"the time until {target} is {model.hazard.event_label!r}"
    does = "scores anomalies" if not model.task.has_target else f"predicts {target}"
    text = f"{shape} that {does} from {counted(len(model.schema.inputs.columns), 'column')}"
    if model.task.has_classes and model.trees.n_outputs == 1:
        labels = [repr(label) for label in model.classes.tolist()]
        text += f"; classes {', '.join(labels)}" if len(labels) <= _MOST_CLASSES else f"; {len(labels):,} classes"
        if model.positive is not None:
            text += f"; positive {labels[model.positive]}"
            if model.threshold is not None:
                text += f" above a {model.score_name} of {model.threshold:.15g}"
    if hazard := model.hazard:
        text += f"; horizon {time_text(hazard.horizons[0])}; followed up to {time_text(hazard.longest)}"
    if not model.task.has_target and model.threshold is not None:
        text += f"; a row is odd (-1) above a score of {model.threshold:.4g}"
    if model.spread is not None:
        text += "; gives intervals"
    return text


def _columns_relied_on(model: Model) -> list[str]:
    if not model.task.has_target:
        return [
            "Its cuts are random. The fewer of them it takes to set a row apart, the higher the row's score.",
            "`weald explain` says which columns make a row odd.",
            "--tree 1 prints the first tree, whose values are path lengths.",
        ]
    shares = model.feature_importances()
    top = np.argsort(-shares, kind="stable")[:_MOST_COLUMNS]
    measure = (
        "training loss that each column removes" if model.is_vote else "leaves' variance that each column explains"
    )
    return [
        f"Share of the {measure}:",
        *(f"{shares[place]:7.1%}  {model.schema.names[place]}" for place in top),
        *legend_block(model.schema, (j for j in model.schema.derived if model.schema.source_of(j) in top)),
        "",
        "These shares favour columns of many values; `weald baseline` measures importance on held-out rows.",
        "--tree 1 prints the first tree" + ("." if model.is_vote else ", whose values are only one term of a sum."),
    ]


def _draw(model: Model, path: Path, max_depth: int | None) -> None:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    weald.plot_tree(model, max_depth=max_depth)
    figure = pyplot.gcf()
    with own_output(path, _KIND) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower(), dpi=_DOTS_AN_INCH)
    pyplot.close(figure)

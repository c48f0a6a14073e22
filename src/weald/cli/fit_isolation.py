"""weald fit --model isolation: learn which rows are ordinary, with no target."""

from dataclasses import replace

import numpy as np
import polars as pl

from weald.cli.terminal import notice
from weald.data.targets import Target
from weald.evaluation.baseline.design import Dataset
from weald.evaluation.baseline.learners import training_data
from weald.evaluation.baseline.options import Options
from weald.evaluation.target import TargetColumn
from weald.model.model import Model
from weald.progress import GROWING_TREES, progress
from weald.threads import count_threads
from weald.training import isolation
from weald.training.fit import draw_seeds


def no_target(table: pl.DataFrame) -> TargetColumn:
    """One that no column gives away, so that the audit finds ids only."""
    return TargetColumn("", np.ones(table.height, bool), np.zeros(table.height, np.intp), np.array(["ordinary"]))


def fit_isolation(rows: Dataset, n_trees: int, share: float, options: Options) -> Model:
    """It flags at most this `share` of the rows. The paper's threshold of 0.5 flags a third of some tables."""
    stand_in = Target(isolation.stand_in_target(len(rows))[:, None])
    data = replace(training_data(rows, rows.target.values), target=stand_in, target_name=None)
    parameters = isolation.isolation_parameters(n_trees, min(isolation.USUAL_ROWS, len(rows)))
    with progress(GROWING_TREES, n_trees) as advance:
        seeds, n_threads = draw_seeds(options.seed, n_trees), count_threads(options.n_jobs)
        model = isolation.fit_isolation(data, parameters, seeds, n_threads, on_progress=advance).model
    raw = model.raw_scores(model.encode(rows.features), n_threads)
    model = replace(model, threshold=float(np.quantile(model.output.linked(raw), 1 - share, method="higher")))
    n_odd = int(np.sum(model.predictions_from_raw(raw) < 0))
    notice(f"It flags {n_odd:,} of these {len(raw):,} rows ({n_odd / len(raw):.1%}) as odd; --max-fpr sets that share.")
    return model

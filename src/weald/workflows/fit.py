"""The work of `weald fit`: audit the columns, train on every row, and set a budget's threshold as the baseline does."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from weald.data.tables import Source, match_column
from weald.errors import InputError
from weald.evaluation.audit.screen import Choice, labelled_rows
from weald.evaluation.baseline.candidates import for_threshold
from weald.evaluation.baseline.contenders import contender_of
from weald.evaluation.baseline.decisive import decisive_columns_unsplit
from weald.evaluation.baseline.fitting import Fitted, Settings, fit_learner
from weald.evaluation.baseline.options import Options
from weald.evaluation.baseline.selection import OutOfFold, select_and_fit
from weald.evaluation.dataset import Dataset
from weald.evaluation.scores.thresholds import negatives_needed
from weald.evaluation.shift import by_reliance, with_summary
from weald.evaluation.target import TargetColumn, check_alert_class, check_logarithm, no_target
from weald.evaluation.wild_targets import wild_targets
from weald.export.legends import what_text_gives
from weald.learners import FOREST, Learner
from weald.model.criteria import CRITERIA
from weald.model.model import Model
from weald.progress import GROWING_TREES, progress
from weald.report.phrases import alone_gives
from weald.training.backends import count_workers
from weald.training.parameters import usual_parameters
from weald.wording import counted, listing
from weald.workflows.prepare import prepare, read_target

# The limits are set by judgement.
_MOST_NAMED = 10
_TREES_TO_RANK_BY = 25
_NODES_TO_RANK_BY = 2**21
_ODD_SHARE = 0.01  # with no budget; the paper's threshold of 0.5 flags a third of some tables


@dataclass(frozen=True)
class Fitting:
    """One run of `weald fit`."""

    learner: Learner
    settings: Settings
    options: Options
    tell: Callable[[str], None]  # is given each notice
    has_workers: bool = False  # joblib's backend is a cluster, on which a forest's trees grow
    fit_remotely: Callable[[Dataset], Model] | None = None  # on a cluster's table, of which the source is a sample

    def run(self, source: Source) -> Model:
        """Train the model, ready to save."""
        target = self._target(source)
        with progress("Auditing"):
            prepared = prepare(source, labelled_rows(source, target), target, self.options, will_score=False)
        self._tell_of_columns(prepared.choice)
        rows = self._without_texts(prepared.rows) if self.fit_remotely else prepared.rows
        model = self.fit_remotely(rows) if self.fit_remotely else self._train(rows)
        if target.task.has_target:
            model = replace(model, target=target.name, positive=target.positive, merge=target.merge)
            self._tell_of_texts(model)
            if not self.options.plain:
                self._tell_of_decisive_columns(model, rows)
        return with_summary(replace(model, conventions=source.conventions), rows.features)

    def _target(self, source: Source) -> TargetColumn:
        options = self.options
        if options.target is None:
            return no_target(source.frame.height)
        where = str(source.files[0].path) if source.files else "the table"
        target = read_target(source, match_column(options.target, source.frame.columns, where), options)
        self._check_for_task(target)
        if target.may_be_a_quantity and options.task is None:
            self.tell(f"Took {target.name!r} as {len(target.names)} classes; for a quantity, use --task regression.")
        if self.fit_remotely:  # a sample's counts and lines would mislead
            return target
        if target.n_missing:
            self.tell(f"Left out {target.n_missing:,} of {len(target.known):,} rows, which have no {target.name!r}.")
        if wild := wild_targets(source, target, options.log_target):
            self.tell(wild)
        return target

    def _check_for_task(self, target: TargetColumn) -> None:
        if self.options.max_fpr is not None:
            check_alert_class(target, f"--model {self.learner.name}" if self.learner.needs_budget else "--max-fpr")
        if self.options.log_target:
            check_logarithm(target)
        if target.task not in self.learner.tasks:
            raise InputError(f"{target.name!r} sets a {target.task} task, which {self.learner.a_title} is not for")
        allowed = [criterion.name for criterion in CRITERIA.values() if criterion.task == target.task]
        criterion = self.settings.get("criterion")
        if criterion not in (None, *allowed):
            raise InputError(f"{target.name!r} sets a {target.task} task, so --criterion is one of {listing(allowed)}")
        if "class_weight" in self.settings and not target.task.has_classes:
            raise InputError(f"--balanced is for classes, but {target.name!r} is a quantity; see --task")
        if criterion == "poisson" and target.values.min() < 0:
            raise InputError(f"--criterion poisson is for counts, but {target.name!r} has negative values")

    def _tell_of_columns(self, choice: Choice) -> None:
        ids = [suspect for suspect in choice.left_out if suspect.reason != "asked"]
        for suspect in ids[:_MOST_NAMED]:
            self.tell(f"Left out {suspect.column!r}, which {suspect.evidence}; --keep {suspect.column!r} uses it.")
        if len(ids) > _MOST_NAMED:
            self.tell(f"Left out {len(ids) - _MOST_NAMED:,} more; `weald baseline` reports on them all.")
        for doubt in choice.doubts[:_MOST_NAMED]:
            advice = f"--drop {doubt.column!r} leaves it out"
            if doubt.may_be_missing:
                advice = f"if 0 stands for a missing value, use --missing {doubt.column + '=0'!r}"
            if doubt.is_follow_up:
                advice = f"if so, use --duration {doubt.column!r}"
                advice += f" --positive {doubt.positive!r}" if doubt.positive else ""
            self.tell(f"Check {doubt.column!r}, which {doubt.evidence}; {advice}.")
        if self.options.max_fpr is None:  # a budget already holds for their new values
            for name in choice.possible_ids[:_MOST_NAMED]:
                self.tell(f"Check {name!r}, which may be a patient or group id; if so, use --group {name!r}.")

    def _without_texts(self, rows: Dataset) -> Dataset:
        """No one worker has all the rows that a text's points are learned from."""
        refusal = "A cluster does not learn the words of {}; for that, fit on files on one machine."
        unlabelled = rows.text_only
        if len(unlabelled) == rows.features.width:
            raise InputError(f"no column is left to learn from. {refusal.format(listing(unlabelled))}")
        for name, use in rows.texts.items():
            fate = f"Read {name!r} only as labels" if use.keeps_labels else f"Left out {name!r}"
            self.tell(f"{fate}. {refusal.format('a text')}")
        return replace(rows, features=rows.features.drop(unlabelled), texts={})

    def _tell_of_texts(self, model: Model) -> None:
        for j in model.schema.texts[:_MOST_NAMED]:
            name = model.schema.names[j]
            if j in model.schema.derived_by_source:
                self.tell(f"Read {name!r} as text: {what_text_gives(model.schema, j)}.")
            else:
                self.tell(f"Left out {name!r}, whose words tell too little of unrelated rows; --text {name!r} uses it.")

    def _tell_of_decisive_columns(self, model: Model, rows: Dataset) -> None:
        n_trees = min(_TREES_TO_RANK_BY, int(model.trees.node_starts.searchsorted(_NODES_TO_RANK_BY)))
        without_budget = replace(self.options, max_fpr=None)
        for name, alone in decisive_columns_unsplit(by_reliance(model, n_trees), rows, without_budget).items():
            self.tell(
                f"Check {name!r}, which {alone_gives(alone.metrics)}; "
                f"if it is recorded after the answer, --drop {name!r} leaves it out."
            )

    def _train(self, rows: Dataset) -> Model:
        if self.options.max_fpr is not None:
            return self._train_within_budget(rows)
        if self.learner is FOREST:
            return self._grow_forest(rows)
        with progress(f"Fitting the {self.learner.title}"):
            model = self._model_of(fit_learner(self.learner, rows, self.settings, self.options))
        return model if rows.target.task.has_target else self._flagging_the_oddest(model, rows)

    def _grow_forest(self, rows: Dataset) -> Model:
        """Grow a forest with a progress bar, on the cluster if there is one."""
        n_workers = count_workers(self.options.n_jobs) if self.has_workers else 0
        n_trees = usual_parameters(rows.target.task, FOREST.name, **self.settings).n_estimators
        with progress(GROWING_TREES, n_trees) as advance:
            fitted = fit_learner(FOREST, rows, self.settings, self.options, n_workers=n_workers, on_progress=advance)
        return self._model_of(fitted)

    def _train_within_budget(self, rows: Dataset) -> Model:
        if not rows.groups.any():
            raise InputError("all rows are one group or duplicates, so none can be held out to check the budget")
        tried = [{}] if "min_samples_leaf" in self.settings else for_threshold(self.learner.name, rows)
        contender = replace(contender_of(self.learner), candidates=lambda *_: [self.settings | own for own in tried])
        with progress(f"Fitting the {self.learner.title}"):
            selected = select_and_fit(contender, rows, self.options)
        model = self._model_of(selected.fitted)
        if selected.threshold is None or selected.out_of_fold is None:  # the learner keeps the budget by itself
            return model
        self._check_budget(selected.out_of_fold, selected.threshold, rows.target)
        return replace(model, threshold=selected.threshold)

    def _model_of(self, fitted: Fitted) -> Model:
        if fitted.shortfall:
            raise InputError(fitted.shortfall)
        if fitted.model is None:
            raise InputError(f"there are too few rows to fit the {self.learner.title}")
        return fitted.model

    def _check_budget(self, unseen: OutOfFold, threshold: float, target: TargetColumn) -> None:
        """Refuse a threshold that shows nothing or catches nothing, and say what any other rests on."""
        assert self.options.max_fpr is not None
        budget = f"{100 * self.options.max_fpr:.3g}%"
        title = self.learner.title
        noun = "negative" if target.task.has_target else "row"
        is_negative = replace(target, values=unseen.truth).is_negative
        n_distinct = len(np.unique(unseen.groups[is_negative]))
        if n_distinct < (needed := negatives_needed(self.options.max_fpr)):
            raise InputError(
                f"a budget of {budget} takes at least {needed:,} {noun}s that the {title} did not see, and there "
                f"are {n_distinct:,}, with duplicates and groups counted once; add rows or raise --max-fpr"
            )
        alerts = target.alert_scores(unseen.scores) > threshold
        above = f"{alerts[is_negative].sum():,} of {counted(int(is_negative.sum()), noun)}"
        if target.task.has_target:
            if not (caught := int(alerts[~is_negative].sum())):
                raise InputError(f"within {budget}, the {title} catches nothing; raise --max-fpr or try --model rules")
            above = f"{caught:,} of {counted(int((~is_negative).sum()), 'positive')} and {above}"
        if not self.learner.is_stable:
            self.tell(
                "Half of the rows grew the tree and the rest set its threshold, which would not fit another tree."
            )
        self.tell(
            f"Scored as new rows, {above} are above the threshold. "
            f"It is set to keep within {budget} on rows like these, about 95 times in 100."
        )

    def _flagging_the_oddest(self, model: Model, rows: Dataset) -> Model:
        raw = model.raw_scores(model.encode(rows.features), self.options.n_jobs)
        threshold = float(np.quantile(model.output.linked(raw), 1 - _ODD_SHARE, method="higher"))
        model = replace(model, threshold=threshold)
        n_odd = int(np.sum(model.predictions_from_raw(raw) < 0))
        share = n_odd / len(raw)
        self.tell(f"It flags {n_odd:,} of these {len(raw):,} rows ({share:.1%}) as odd; --max-fpr sets a budget.")
        return model

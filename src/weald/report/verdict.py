"""The verdict in three parts: how good, which model, and how far to trust it."""

import numpy as np

from weald.evaluation.baseline.contenders import DUMMY
from weald.evaluation.baseline.regrouping import BothWays
from weald.evaluation.baseline.result import Result
from weald.evaluation.baseline.scoring import COVERAGE, HeldOut
from weald.evaluation.columns import is_text
from weald.learners import FOREST, REFINED, RULES
from weald.report.leaks import suspicion, without_top_columns
from weald.report.overview import leakiest, title
from weald.report.phrases import asked_percent, code, figure, interval, named, number, option, percent, score_phrase
from weald.wording import listed

_ONLY_YOU = "Only you can tell whether each column is known before the answer is."


def verdict(result: Result) -> list[str]:
    how_good, *both_ways, which_model, trust = paragraphs(result)
    return [" ".join([how_good, *both_ways]), which_model, trust]


def paragraphs(result: Result) -> list[str]:
    """The verdict for a page, where the scores both ways stand apart from the headline."""
    how_good = _how_good(result)
    if result.may_flatter and result.beats_chance(result.answer):
        how_good += f" That may rest on a leak in {named(result.suspected, 3)}."
    return [how_good, *_both_ways(result), _which_model(result), _how_far_to_trust(result)]


def short_verdict(result: Result) -> list[str]:
    """The verdict for a terminal, without what its table of scores and its findings say anyway."""
    sentences = [_how_good(result, is_brief=True), *_both_ways(result)]
    if result.may_flatter:
        sentences.append(suspicion(result))
    if result.beats_chance(result.answer):
        sentences.append(_which_model(result))
    if result.options.plain:
        sentences.append(_how_far_to_trust(result))
    return sentences


def coverage(result: Result) -> str:
    """What the refined forest's intervals did on held-out rows; nothing if it gives none."""
    if (scored := result.held_out.get(REFINED.name)) is None or scored.bounds is None:
        return ""
    bounds = interval("coverage", scored.estimates["coverage"])
    width = number(scored.metrics["interval_width"], 3)
    return (
        f"The refined forest's {asked_percent(COVERAGE)} intervals hold {percent(scored.metrics['coverage'])} of "
        f"held-out answers{bounds and f' ({bounds})'}; their median width is {width}."
    )


def _how_good(result: Result, is_brief: bool = False) -> str:
    metric = result.experiment.metric
    scored = result.held_out[result.answer]
    if scored.estimates[metric] is None:
        return "The held-out rows lack the variety to score a model on; choose another split."
    if metric == "recall":
        return _how_much_is_caught(result)
    best = title(result.answer)
    score = _with_interval(metric, scored)
    floor = figure(metric, result.held_out[DUMMY.name].metrics[metric])
    guessing = _guessing(result, metric)
    if not result.beats_chance(result.answer):
        better = "more accurate" if metric == "accuracy" else "better"
        return (
            f"No model is clearly {better} than {guessing} ({floor}): "
            f"the {best} has {score_phrase(metric, score)}{_though_it_ranks(result)}."
        )
    if metric == "r2":
        errors = [figure("mae", one.metrics["mae"]) for one in (scored, result.held_out[DUMMY.name])]
        return (
            f"The {best} reaches an R² of {score} on held-out rows, and is off by {errors[0]} on average, "
            f"against {errors[1]} for {guessing}."
        )
    if metric == "accuracy":
        hidden = _what_accuracy_hides(result)
        return f"The {best} gets {score} of held-out rows right, against {floor} for {guessing}{hidden}."
    sentence = f"The {best} has {score_phrase(metric, score)} on held-out rows, against {floor} for {guessing}."
    if not result.truth.task.has_classes or (is_brief and not _what_accuracy_hides(result)):
        return sentence
    accuracies = [percent(one.metrics["accuracy"]) for one in (scored, result.held_out[DUMMY.name])]
    return (
        f"{sentence} It gets {accuracies[0]} of them right, against {accuracies[1]} for "
        f"{_guessing(result, 'accuracy')}{_what_accuracy_hides(result)}."
    )


def _with_interval(metric: str, scored: HeldOut) -> str:
    bounds = interval(metric, scored.estimates[metric])
    return figure(metric, scored.metrics[metric]) + (bounds and f" (95% interval {bounds})")


def _guessing(result: Result, metric: str) -> str:
    """What the dummy does, as far as this metric sees it."""
    if result.truth.task.is_quantity:
        return "always guessing the mean"
    if result.truth.timing:
        return "giving every row the same Kaplan-Meier curve"
    if metric in ("auc", "brier"):
        return "guessing" if metric == "auc" else "giving every row the same score"
    usual = np.bincount(result.held_out[DUMMY.name].predicted).argmax()
    return f"always answering {code(result.truth.names[usual])}"


def _how_much_is_caught(result: Result) -> str:
    scored = result.held_out[result.answer]
    rate = scored.metrics["false_positive_rate"]
    budget = result.options.max_fpr or 0
    catches = f"{title(result.answer)} catches {_with_interval('recall', scored)} of held-out positives"
    if rate is None:
        return f"The {catches}, but no held-out row is negative, so the budget is untested."
    hides_excess = rate > budget and percent(rate) == percent(budget)
    catches += f", at a false-positive rate of {percent(rate, 3 if hides_excess else 1)}"
    if result.breaks_budget(result.answer):
        catches += f", which breaks the {asked_percent(budget)} budget"
    elif rate > budget:
        catches += f", which exceeds the {asked_percent(budget)} budget by no more than sampling error"
    if result.beats_chance(result.answer):
        return f"The {catches}."
    return (
        f"The alerts are no better than chance, as far as these rows can tell: the {catches}{_though_it_ranks(result)}."
    )


def _though_it_ranks(result: Result) -> str:
    area = result.held_out[FOREST.name].estimates.get("auc")
    is_better = area and area.low > 0.5
    return f", though the forest ranks rows better than chance (AUC {area.value:.3f})" if area and is_better else ""


def _what_accuracy_hides(result: Result) -> str:
    """A clause to follow the answer's accuracy, or nothing."""
    scored = result.held_out[result.answer]
    classes = scored.metrics["per_class"]
    commonest = max(classes, key=lambda name: classes[name]["rows"])
    share = classes[commonest]["rows"] / len(scored.predicted)
    is_split_given = result.experiment.split.kind in ("file", "time")
    is_unlike = is_split_given and share > result.held_out[DUMMY.name].metrics["accuracy"]
    if is_unlike and share > scored.metrics["accuracy"]:
        return f", but these rows are unlike the training rows: {percent(share)} of them are {code(commonest)}"
    if lost := [name for name, row in classes.items() if row["recall"] == 0]:
        return f", but misses every {named(lost, 3)}"
    rarer = min(classes, key=lambda name: classes[name]["rows"])
    if len(classes) == 2 and (recall := classes[rarer]["recall"]) and recall < 0.5:
        return f", but that hides that it finds only {percent(recall)} of the {code(rarer)} rows"
    return ""


def _both_ways(result: Result) -> list[str]:
    metric = result.experiment.metric
    return [_two_scores(result, ways) for ways in result.both_ways if ways.differ(metric)]


def _two_scores(result: Result, ways: BothWays) -> str:
    """Both scores, and which of them the rest of the report gives."""
    metric = result.experiment.metric
    like_these = figure(metric, ways.like_these.metrics[metric])
    new_groups = figure(metric, ways.new_groups.metrics[metric])
    columns = ways.guess.ids or ways.guess.shared
    new = f"new values of {named(columns, 3)}"
    if not ways.guess.ids and (ways.guess is result.experiment.grouping.sure or not columns):
        new = f"rows with no {'near-duplicate' if columns else 'duplicate'} in training"
    has = f"the forest has {score_phrase(metric, like_these)}"
    if result.experiment.split.kind == "file":
        return f"Some test rows are related to training rows: on all, {has}; on {new}, {new_groups}."
    both = f"Some rows are related: on new rows like these, {has}; on {new}, {new_groups}."
    if ways.is_cautious:
        return f"{both} The other figures here are of the second kind."
    advice = f"; for the second, use {option('--group', columns[:1])}" if columns else ""
    return f"{both} The other figures here are of the first kind{advice}."


def _which_model(result: Result) -> str:
    metric = result.experiment.metric
    pair = result.readable, result.rival
    if silent := [title(name) for name in pair if result.never_alerts(name)]:
        do_rules_break = RULES.name not in pair and result.breaks_budget(RULES.name)
        but = ", and the rule list breaks it" if do_rules_break else ""
        return f"The saved {listed(silent)} can never alert within this budget{but}."
    small = "rule list" if result.readable == RULES.name else "small tree"
    large = title(result.rival)
    own = figure(metric, result.held_out[result.readable].metrics[metric])
    other = figure(metric, result.held_out[result.rival].metrics[metric])
    does = {"accuracy": f"gets {own}", "recall": f"catches {own}"}.get(metric, f"has {score_phrase(metric, own)}")
    both = f"The {small} {does} and the {large} {other}"
    if result.has_few_groups:
        column = result.experiment.named["group"]
        groups = named(list(result.diagnosis.breakdowns[column]), 9)
        return (
            f"{both}, but there are too few groups to say how either would do in a new one: "
            f"held-out {code(column)} is only {groups}."
        )
    if broken := [title(name) for name in pair if result.breaks_budget(name)]:
        who_breaks = "both break" if len(broken) > 1 else f"the {broken[0]} breaks"
        return f"{both}, but {who_breaks} the budget."
    lead = result.lead(result.rival, over=result.readable)
    if result.is_tie(lead):
        return f"{both}: they tie, as these rows cannot tell them apart."
    if lead.may_be_zero:
        return f"{both}, but the gap may be chance."
    subject = "A rule list short" if result.readable == RULES.name else "A tree small"
    side = "behind" if lead.value > 0 else "ahead of"
    if not own.endswith("%"):
        return f"{subject} enough to read {does}, which is clearly {side} the {large}'s {other}."
    low, high = sorted(100 * abs(end) for end in (lead.low, lead.high))
    gap = f"{100 * abs(lead.value):.1f} points ({low:.1f} to {high:.1f})"
    return f"{subject} enough to read {does}, which is {gap} {side} the {large}."


def _how_far_to_trust(result: Result) -> str:
    """The gravest doubt and, whatever that is, what the score rests on."""
    if result.options.plain:
        return f"With {code('--plain')} nothing was checked for leaks, so these scores may be too good."
    return " ".join(filter(None, [_gravest_doubt(result), without_top_columns(result)]))


def _gravest_doubt(result: Result) -> str:
    experiment = result.experiment
    if result.may_flatter:
        return suspicion(result)
    if result.is_flawless:
        return "A score this close to perfect is suspect: make sure the target was not worked out from the columns."
    if experiment.split.kind in ("file", "time"):
        seen = [name for name in experiment.linking if experiment.count_seen_in_training(name)]
        if seen:
            return f"Held-out rows share values of {named(seen, 3)} with training rows, so new cases may score lower."
    return _what_was_left_out(result) if experiment.leaks else _ONLY_YOU


def _what_was_left_out(result: Result) -> str:
    experiment = result.experiment
    leaks = [suspect.column for suspect in sorted(experiment.leaks, key=lambda suspect: suspect.reason != "leak")]
    texts = _unused_texts(result)
    was = "was" if len(leaks) == 1 else "were"
    them = "it" if len(leaks) == 1 else "them"
    if set(leaks) <= set(experiment.linking) and not texts:  # the split has already taken away what they would give
        return f"Rows that share a value of {named(leaks, 3)} stayed on one side, so the scores are for new cases."
    if (best := leakiest(result)) is not None:
        metric = experiment.metric
        claim = score_phrase(metric, figure(metric, result.with_leaks[best].metrics[metric]))
        return f"{named(leaks, 3)} {was} left out; with {them}, the {best} would have claimed {claim}."
    if texts:
        way_out = f"{code('--text')} learns a column's words"
        return f"The models miss whatever {named(texts, 3)} could tell; {way_out}. {_ONLY_YOU}"
    return f"{named(leaks, 3)} {was} left out, at no clear cost to the score. {_ONLY_YOU}"


def _unused_texts(result: Result) -> list[str]:
    """Columns that were left out for having too many labels. They may be ids, or texts that showed too little."""
    experiment = result.experiment
    texts = [experiment.table[suspect.column] for suspect in experiment.leaks if suspect.reason == "id"]
    return [text.name for text in texts if is_text(text) and text.n_unique() > text.count() / 2]

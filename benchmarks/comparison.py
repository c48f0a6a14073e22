"""Tables of weald against scikit-learn and against the fastest peer of each row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean

from benchmarks.measure import Case, Result, against_peers, mean_ratio, measure, print_table, seconds, times
from benchmarks.peers import APPROXIMATE, OURS, REFERENCE, installed

Entry = tuple[Case, Sequence[str]]  # a case, and the peers that can run it


def race(case: Case, libraries: Sequence[str]) -> dict[str, Result]:
    """A peer other than scikit-learn is stopped once it is clear that it is not the fastest."""
    results = {REFERENCE: measure(case, REFERENCE)}
    for library in libraries:
        patience = 1.1 * min(result.fit for result in results.values()) + 0.1
        if library not in results and (result := measure(case, library, patience)):
            results[library] = result
    return results


def compare(
    title: str, entries: Sequence[Entry], also_on_one_thread: bool = False, with_approximate: bool = False
) -> None:
    entries = [(case, installed(libraries)) for case, libraries in entries]
    with_approximate = with_approximate and bool(installed([APPROXIMATE]))
    fit, predict = ["Fit", "vs scikit-learn", "vs fastest peer"], ["Predict", "vs scikit-learn", "vs fastest peer"]
    headings = [title, *fit, *predict, "Score: ours, scikit-learn's", "Peak MB: ours, scikit-learn's"]
    headings += ["One thread: fit vs scikit-learn", "Peak MB"] * also_on_one_thread
    headings += [f"{APPROXIMATE}: fit", "Score"] * with_approximate
    print_table(headings, _lines(entries, also_on_one_thread, with_approximate))


def _lines(entries: Sequence[Entry], also_on_one_thread: bool, with_approximate: bool) -> Iterator[list[str]]:
    all_ratios = []
    for case, libraries in entries:
        ours, peers = measure(case, OURS), race(case, libraries)
        reference, line, ratios = peers[REFERENCE], [case.name], []
        for work in ("fit", "predict"):
            took = {library: getattr(result, work) for library, result in peers.items()}
            cells, pair = against_peers(getattr(ours, work), took)
            line, ratios = line + cells, ratios + pair
        line += [f"{ours.score:.3f}, {reference.score:.3f}", f"{ours.megabytes:.1f}, {reference.megabytes:.1f}"]
        ratios.append(_memory_share(ours, reference))
        if also_on_one_thread:
            alone = measure(replace(case, parameters=case.parameters | {"n_jobs": 1}), OURS)
            ratios += [reference.fit / alone.fit, _memory_share(alone, reference)]
            line += [times(ratios[-2]), f"{alone.megabytes:.1f}"]
        if with_approximate:
            rough = measure(case, APPROXIMATE, patience=60)
            line += [seconds(rough.fit), f"{rough.score:.3f}"] if rough else ["over 60 s, or failed", ""]
        all_ratios.append(ratios)
        yield line
    columns = list(zip(*all_ratios, strict=True))
    speeds, shares = list(map(mean_ratio, columns)), [f"**{geometric_mean(column):.0%}**" for column in columns]
    means = ["", *speeds[:2], "", *speeds[2:4], "", shares[4], *speeds[5:6], *shares[6:]]
    yield ["**Geometric mean**", *means, *["", ""] * with_approximate]


def _memory_share(ours: Result, reference: Result) -> float:
    """Under a tenth of a megabyte is lost in the noise."""
    return max(ours.megabytes, 0.1) / max(reference.megabytes, 0.1)

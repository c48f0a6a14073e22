"""Tables of weald against scikit-learn and against the fastest peer of each row."""

from collections.abc import Iterator, Sequence

from benchmarks.measure import Case, Result, mean_ratio, measure, print_table, seconds, times
from benchmarks.peers import OURS, REFERENCE

Row = tuple[Case, dict[str, Result]]


def race(case: Case, libraries: Sequence[str]) -> Row:
    """A peer other than scikit-learn is stopped once it is clear that it is not the fastest."""
    results = {library: measure(case, library) for library in (OURS, REFERENCE)}
    for library in libraries:
        if library not in results:
            fastest = min(result.fit for name, result in results.items() if result and name != OURS)
            results[library] = measure(case, library, patience=1.25 * fastest + 0.3)
    return case, {library: result for library, result in results.items() if result}


def compare(title: str, entries: Sequence[tuple[Case, Sequence[str]]]) -> None:
    """Each entry is a case and the peers that can run it."""
    headings = ["weald", "vs scikit-learn", "Fastest peer", "vs it", "Predict", "vs scikit-learn", "vs fastest"]
    rows = (race(case, libraries) for case, libraries in entries)
    print_table([title, *headings, "Score: weald / scikit-learn", "Peak MB: weald / scikit-learn"], _lines(rows))


def _lines(rows: Iterator[Row]) -> Iterator[list[str]]:
    all_ratios = []
    for case, results in rows:
        ours, reference = results.pop(OURS), results[REFERENCE]
        fastest = min(results, key=lambda library: results[library].fit)
        fits = reference.fit / ours.fit, results[fastest].fit / ours.fit
        predictions = reference.predict / ours.predict, min(peer.predict for peer in results.values()) / ours.predict
        all_ratios.append((*fits, *predictions))
        yield [
            *(case.name, seconds(ours.fit), times(fits[0]), fastest, times(fits[1])),
            *(seconds(ours.predict), *map(times, predictions)),
            f"{ours.score:.3f} / {reference.score:.3f}",
            f"{ours.megabytes:.1f} / {reference.megabytes:.1f}",
        ]
    means = [mean_ratio(ratios) for ratios in zip(*all_ratios, strict=True)]
    yield ["**Geometric mean**", "", means[0], "", means[1], "", means[2], means[3], "", ""]

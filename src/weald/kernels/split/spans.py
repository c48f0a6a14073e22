"""Search a column's cuts, and come back to the spans of them that a first look could not rule out."""

from weald.kernels.jit.decorators import inlined, kernel
from weald.kernels.jit.pointers import Record, is_raised
from weald.kernels.layout import SUBSET
from weald.kernels.split.criteria import would_win
from weald.kernels.split.cuts import search_span
from weald.kernels.split.medians import search_medians
from weald.kernels.split.views import holds_missing, load_column, narrow, place_missing
from weald.kernels.state import Job, Workspace

UNLOADED = -1  # the view of a span whose column has to be loaded again


@kernel
def search_cuts(job: Job, work: Workspace, node: Record, view: int, low: int, high: int) -> None:
    """Weigh the cuts `low <= cut < high` of a view, by the search that suits the criterion."""
    if not search_medians(work.medians, job, work, node, low, high):
        search_span(job, work, node, view, low, high)


@kernel
def load_routed(job: Job, work: Workspace, node: Record, feature: int, routing: int) -> tuple[int, int, bool]:
    """Load a column into view 0 with its missing values to one side. Returns its span and if there are any."""
    low, high = load_column(job, work, node, feature, False)
    if routing == SUBSET or not holds_missing(job, feature, low):
        return low, high, False
    low, high = place_missing(work, node, high, routing)
    return low, high, True


@kernel
def settle_spans(job: Job, work: Workspace, node: Record, first: int) -> None:
    """Search the kept spans from `first` on: the most promising first, and each to the end before the next."""
    search = work.search[0]
    while search.n_spans > first and not is_raised(job.stop):
        if work.spans[search.n_spans - 1].in_view == UNLOADED:
            _bring_best_span_last(work, node)
            if search.n_spans == 0:
                return
        search.n_spans -= 1
        span = work.spans[search.n_spans]
        view = span.in_view
        low = span.low + 1
        high = span.high
        if low >= high or not would_win(work, node, span.bound, span.turn, low):
            continue
        if view == UNLOADED:
            if span.turn != search.turn or span.feature != search.feature:
                load_routed(job, work, node, span.feature, span.routing)
                search.routing = span.routing
                search.turn = span.turn
            view = search.in_view
        search_cuts(job, work, node, narrow(work, view, low, high), low, high)


@inlined
def _bring_best_span_last(work: Workspace, node: Record) -> None:
    """Drop the spans that the best split has overtaken, and move the most promising of the rest to the end."""
    search = work.search[0]
    count = 0
    best = 0
    for index in range(search.n_spans):
        if work.spans[index].bound >= node.gain - search.tolerance:
            work.spans[count] = work.spans[index]
            best = count if work.spans[count].bound > work.spans[best].bound else best
            count += 1
    search.n_spans = count
    if count > 1:
        work.spans[count] = work.spans[best]
        work.spans[best] = work.spans[count - 1]
        work.spans[count - 1] = work.spans[count]

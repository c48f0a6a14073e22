"""Whether a job suits the packed path, and the memory that it works in there."""

import numpy as np

from weald.arrays import Array
from weald.kernels import state
from weald.kernels.jit.lanes import LANES
from weald.kernels.jit.networks import NETWORK_SIZES
from weald.kernels.jit.pointers import aligned_zeros
from weald.kernels.packed import state as packed
from weald.kernels.packed.queues import VECTOR_BYTES
from weald.kernels.split.views import HIGHEST

_WORD_BITS = 31
_LEAST_COUNT_BITS = 4  # a bootstrap draws a row 16 times once in 10 ** 13
_MOST_COUNT_BITS = 8
_PLACE_BITS = 6  # of a row in a small node
_ROWS_A_BATCH = 512
_MOST_MEMBERS = 64
_TASKS_A_BATCH = 1024
_DISTINCT_IN_CACHE = 2**17  # values, in about a second-level cache
_MOST_PICKED_ROWS = 2048
_MOST_PICKED_WEIGHT = 2**13  # of a node with many classes, so that its fourth power is exact
_KEPT_RANKS = 2**19  # more than would stay in the second-level cache are as quickly loaded again

_SIZES = np.array(NETWORK_SIZES)
_QUEUE_OF = np.searchsorted(_SIZES, np.arange(packed.MOST_SMALL_ROWS + 1))


def plan_packing(job: state.Job) -> packed.Packing | None:
    """None for a job that only the general path can do."""
    columns = job.columns
    is_quadratic = job.criterion in (state.GINI, state.SQUARED_ERROR)
    if not is_quadratic or job.is_monotonic or columns.sparse or columns.late.n_rows:
        return None
    if job.strategy != state.AUTOMATIC or job.limits.max_leaf_nodes or (job.n_targets > 1 and not job.cuts_at_random):
        return None
    class_bits = (job.n_values - 1).bit_length() if job.has_class_groups else 0
    spare_bits = _WORD_BITS - (columns.matrix.n_rows - 1).bit_length() - class_bits
    if spare_bits < _LEAST_COUNT_BITS:
        return None
    rank_bits = min(columns.matrix.n_rows, 256 ** int(columns.widths.max())).bit_length()
    group_bits = min(class_bits, _PLACE_BITS) if job.has_class_groups else _PLACE_BITS
    count_bits = min(max(_WORD_BITS - rank_bits - group_bits, _LEAST_COUNT_BITS), spare_bits, _MOST_COUNT_BITS)
    tag_bits = min(count_bits + group_bits, _WORD_BITS - rank_bits)
    # So many ranks may leave a key room for fewer rows' places.
    most_light_rows = packed.MOST_SMALL_ROWS if tag_bits == count_bits + group_bits else (1 << tag_bits) >> count_bits
    most_light_weight = packed.MOST_BYTE
    if _picks_values(job):
        most_light_rows = _MOST_PICKED_ROWS
        most_light_weight = _MOST_PICKED_WEIGHT
    elif not _suits_tasks(job):
        most_light_rows = 0
    return packed.Packing(
        count_bits=count_bits,
        count_mask=(1 << count_bits) - 1,
        class_mask=(1 << class_bits) - 1 << count_bits,
        row_shift=count_bits + class_bits,
        tag_bits=tag_bits,
        most_light_rows=most_light_rows,
        most_light_weight=most_light_weight if job.has_class_groups and job.n_values > 2 else HIGHEST,
    )


def _picks_values(job: state.Job) -> bool:
    """Random cuts read the matrix, by 31-bit offsets, where looking up a rank's value would wait for memory."""
    columns = job.columns
    is_in_reach = columns.count * columns.matrix.n_rows <= HIGHEST
    has_wide_ranks = bool(columns.widths.max() > 1)  # or else the ranks are far more compact than the matrix
    return job.cuts_at_random and is_in_reach and len(columns.distinct) > _DISTINCT_IN_CACHE and has_wide_ranks


def _suits_tasks(job: state.Job) -> bool:
    """They find ranks and values by 31-bit offsets, and cannot tell whether a drawn unordered column varies."""
    columns = job.columns
    is_in_reach = len(columns.distinct) <= HIGHEST and (columns.row_bytes > 0 or len(columns.ranks) <= HIGHEST)
    return is_in_reach and not (job.limits.max_features < columns.count and columns.is_unordered.any())


def new_packed(job: state.Job, work: state.Workspace, packing: packed.Packing, in_forest: bool) -> packed.Packed:
    """For trees of up to `work.capacity` rows. Memory counts for more beside one tree than beside a forest."""
    most_splits = min(work.capacity, 2 ** min(job.limits.max_depth, 31))
    has_unordered = bool(job.columns.is_unordered.any())
    has_missing = bool(job.columns.has_missing.any())
    return packed.Packed(
        job=job,
        work=work,
        packing=packing,
        has_categories=bool(job.n_gated) or has_unordered or None,
        at_random=bool(job.cuts_at_random) or None,
        has_unordered=has_unordered,
        picking=_new_picking(_MOST_PICKED_ROWS + LANES, job.n_targets, has_missing)
        if _picks_values(job)
        else _NO_PICKING,
        words=np.zeros(work.capacity + packed.MOST_SMALL_ROWS + LANES, np.int32),
        progress=np.zeros(1, packed.PROGRESS),
        drafts=np.empty(most_splits, packed.DRAFT),
        drawn=np.empty(most_splits if job.cuts_at_random else 0),
        ids=work.planes.view(np.int32),
        numbers=work.ranks,
        memo=np.zeros(2 << packed.MEMO_BITS, np.int32),
        large=_new_large_scratch(job, work, in_forest),
        small=_new_small_scratch(job, packing),
    )


def _integers(count: int) -> Array:
    """Zeros that start a cache line."""
    return aligned_zeros(count // 2 + 1).view(np.int32)


def _new_picking(most_rows: int, n_targets: int, has_missing: bool) -> packed.Picking:
    rows, groups, continues_group, group_weights = np.zeros((4, most_rows), np.int32)
    return packed.Picking(
        most_rows=most_rows,
        has_missing=has_missing,
        rows=rows,
        weights=aligned_zeros(most_rows),
        excesses=aligned_zeros(max(n_targets, 1) * most_rows),
        groups=groups,
        continues_group=continues_group,
        group_weights=group_weights,
        block=aligned_zeros(most_rows * LANES),
        columns=_integers(LANES),
        thresholds=aligned_zeros(LANES),
        routings=_integers(LANES),
        cuts=np.empty(_MOST_MEMBERS, packed.PICKED_CUT),
    )


_NO_PICKING = _new_picking(0, 0, False)


def _new_large_scratch(job: state.Job, work: state.Workspace, in_forest: bool) -> packed.LargeScratch:
    room = work.capacity + 3 * LANES
    n_groups = max(job.n_values, 2) if job.has_class_groups else 0
    n_slots = packed.N_COPIES * packed.MOST_CELLS
    kept_capacity = max(room, min(_KEPT_RANKS, packed.MOST_KEPT_COLUMNS * room) if in_forest else 0)
    amounts, part_groups, part_counts, *selected = (np.empty(room, np.int32) for _ in range(7))
    return packed.LargeScratch(
        whole=packed.Rows(work.labels, work.spare, work.planes),
        part=packed.Rows(part_groups, part_counts, np.empty(0 if n_groups else 2 * room)),
        outer=packed.Selection(*selected[:2]),
        inner=packed.Selection(*selected[2:]),
        edges=np.zeros(n_groups + 1, np.int64),
        group_weights=np.zeros(n_groups, np.int64),
        shares=np.zeros(n_groups),
        kept_capacity=kept_capacity,
        kept_ranks=work.ranks if kept_capacity <= len(work.ranks) else np.empty(kept_capacity, np.int32),
        kept_features=np.zeros(packed.MOST_KEPT_COLUMNS, np.int64),
        slots=work.slots,
        amounts=work.planes.view(np.int32) if n_groups else amounts,
        cells=work.cells.view(np.int32),  # which has room for `n_slots` integers a group, and is zero between uses too
        pair_cells=aligned_zeros(0 if n_groups else 4 * n_slots),
        row_cells=_integers(n_slots),
        left_weights=_integers(packed.SUMS_STEP),
        left_groups=_integers(n_groups * packed.SUMS_STEP),
        left_excesses=aligned_zeros(packed.SUMS_STEP),
        left_rows=_integers(packed.SUMS_STEP),
        gains=aligned_zeros(packed.SUMS_STEP),
        allowed_gains=aligned_zeros(packed.MOST_CELLS),
        bounds=aligned_zeros(packed.MOST_CELLS),
        most_outer_spans=packed.MOST_OUTER_SPANS,
        spans=np.empty(packed.MOST_SPANS + 1, packed.SPAN),
        span_groups=np.empty(packed.MOST_SPANS * n_groups, np.int32),
    )


def _new_small_scratch(job: state.Job, packing: packed.Packing) -> packed.SmallScratch:
    columns = job.columns
    n_drawn = min(job.limits.max_features, columns.count)
    batch_lengths = np.clip(_ROWS_A_BATCH // _SIZES, 1, min(_MOST_MEMBERS, max(1, _TASKS_A_BATCH // n_drawn)))
    n_members = int(batch_lengths.max())
    n_rows = int((batch_lengths * _SIZES).max()) + LANES
    n_tasks = n_members * n_drawn + LANES
    one_sort = (packed.MOST_SMALL_ROWS + 1) * LANES
    widths = columns.widths.astype(np.int32)
    members, task_columns, places, routings, below, above = np.empty((6, n_tasks), np.int32)
    gains, bars = np.empty((2, n_tasks))
    return packed.SmallScratch(
        most_waiting_rows=packed.MOST_WAITING_ROWS,
        sizes=_SIZES,
        batch_lengths=batch_lengths,
        lengths=np.zeros(packed.N_QUEUES, np.int64),
        queue_of=_QUEUE_OF,
        queues=np.empty(packed.N_QUEUES * packed.QUEUE_LENGTH, packed.SMALL_NODE),
        distinct_starts=columns.distinct_starts.astype(np.int32),
        rank_masks=np.where(columns.is_unordered, 0, (256 << 8 * widths - 8) - 1).astype(np.int32),
        rank_offsets=(columns.row_offsets if columns.row_bytes else columns.rank_starts).astype(np.int32),
        missing_keys=(columns.has_missing.astype(np.int32) << packing.tag_bits) - 1,
        widths=widths,
        members=np.empty(n_members, packed.SMALL_NODE),
        losses=np.zeros(n_members),
        best_tasks=np.empty(n_members, np.int64),
        class_weights=np.zeros(n_members * packed.MOST_SMALL_ROWS, np.uint8),
        words=_integers(n_rows),
        tags=_integers(n_rows),
        excesses=aligned_zeros(n_rows * job.n_targets),
        excesses_step=n_rows,
        block=_integers((n_rows * columns.row_bytes + VECTOR_BYTES) // 4).view(np.uint8),
        differences=_integers((n_members * columns.row_bytes + VECTOR_BYTES) // 4).view(np.uint8),
        tasks=packed.Tasks(
            members, task_columns, places, gains, bars, routings, below, above, np.full(n_tasks, np.nan)
        ),
        keys=_integers(n_rows * n_drawn + 2 * one_sort),
        sorted_keys=_integers(one_sort),
        left_counts=_integers(one_sort),
        lookups=_integers(one_sort),
    )

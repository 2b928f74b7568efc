"""LambdaMART's gradients (Burges, 2010), and 1 - NDCG as the loss that is reported.

A round sorts each query once, and takes only the pairs with a row near the top of it. As in
LightGBM, pairs with close scores weigh more, and a query's gradients are rescaled so that their
total size t becomes log2(1 + t). Otherwise the worst-ranked queries would decide the trees.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..base.arena cimport arena_alloc_aligned
from ..base.fast_math cimport ONE, ZERO, ceil_div, log, log1p
from ..base.radix_sort cimport SortedEntry, code_of, double_key, position_of, sort_keys
from .kernels cimport kernels
from .lambda_pairs cimport RANK_LANES, RankedBlock
from .listwise_loss cimport ListwiseLoss, ListwiseTask
from .losses cimport GradHess, GradientSums, clip

cdef double LOG2_E = 1.4426950408889634


cdef struct Workspace:  # of one task, with room for its longest query
    Py_ssize_t first_query, stop_query
    int64_t* keys
    SortedEntry* order  # of the query's rows; a code is the first rank of a run of ties
    SortedEntry* scratch
    RankedBlock* blocks


@cython.final
cdef class LambdarankLoss(ListwiseLoss):
    """`rows` are in order of query, and their order breaks ties in the choice of pairs.

    `gains` is by position, `ends` and `weights` by query, `discounts` by rank and `queries` by row.
    The loss is the weighted mean over the queries of 1 - NDCG@k, times `total_weight`.
    """

    cdef const int64_t[::1] ends
    cdef double[::1] weights  # zero for a query that has no gain
    cdef const double[::1] discounts
    cdef const int32_t[::1] queries
    cdef float* gains  # over the query's ideal DCG
    cdef Workspace* workspaces
    cdef Py_ssize_t k, n_top
    cdef double loss_factor
    cdef float min_gap  # see `add_pair_lambdas`

    def __cinit__(
        self, const uint32_t[::1] rows not None, const double[::1] gains not None,
        const int64_t[::1] ends not None, double[::1] weights not None,
        const double[::1] discounts not None, const int32_t[::1] queries not None,
        Py_ssize_t k, Py_ssize_t n_top, double total_weight, float min_gap,
    ):
        cdef Py_ssize_t i, query = 0
        cdef double query_weight = 0
        self.rows, self.ends, self.weights, self.discounts = rows, ends, weights.copy(), discounts
        if len(ends) > 1:  # or a tree would have all of the rows or none
            self.queries, self.sampling_groups = queries, &queries[0]
        self.k, self.n_top, self.n_passes, self.work = k, n_top, 1, 30.0 * len(rows)
        self.min_gap = min_gap
        self.divide_into_tasks(ends)
        self.gains = <float*>self.allocate(len(rows) * sizeof(float))
        self.workspaces = <Workspace*>self.allocate(self.n_tasks * sizeof(Workspace))
        for i in range(self.n_tasks):
            self.workspaces[i] = self.make_workspace(query, self.tasks[i].stop)
            for query in range(query, self.workspaces[i].stop_query):
                self.normalize_gains(&self.workspaces[i], query, &gains[0])
                query_weight += self.weights[query]
            query += 1
        self.loss_factor = total_weight / query_weight if query_weight else 0

    cdef Workspace make_workspace(self, Py_ssize_t first_query, Py_ssize_t stop) except *:
        cdef Py_ssize_t query = first_query, n = 0
        cdef void* blocks
        while self.start_of(query) < stop:
            n = max(n, self.ends[query] - self.start_of(query))
            query += 1
        blocks = arena_alloc_aligned(&self.arena, ceil_div(n, RANK_LANES) * sizeof(RankedBlock))
        if blocks == NULL:
            raise MemoryError
        return Workspace(
            first_query, query, <int64_t*>self.allocate(8 * n), <SortedEntry*>self.allocate(8 * n),
            <SortedEntry*>self.allocate(8 * n), <RankedBlock*>blocks,
        )

    cdef inline Py_ssize_t start_of(self, Py_ssize_t query) noexcept nogil:
        return self.ends[query - 1] if query else 0

    cdef void normalize_gains(
        self, Workspace* space, Py_ssize_t query, const double* gains
    ) noexcept nogil:
        cdef Py_ssize_t i, start = self.start_of(query), n = self.ends[query] - start
        cdef double ideal = 0
        for i in range(n):
            space.keys[i] = -double_key(gains[start + i])
        sort_keys(space.keys, space.order, space.scratch, n)
        for i in range(min(n, self.k)):
            ideal += gains[start + position_of(space.order[i])] * self.discounts[i]
        if ideal == 0:
            self.weights[query], ideal = 0, 1
        for i in range(start, start + n):
            self.gains[i] = gains[i] / ideal

    cdef void run_task(self, Py_ssize_t index) noexcept nogil:
        cdef Workspace* space = &self.workspaces[index]
        cdef ListwiseTask* task = &self.tasks[index]
        cdef GradientSums sums = GradientSums(0, 0)
        cdef Py_ssize_t query, i, start, n
        cdef double loss = 0
        for query in range(space.first_query, space.stop_query):
            start = self.start_of(query)
            n = self.ends[query] - start
            for i in range(n):
                space.keys[i] = -double_key(self.scores[self.rows[start + i]])
            sort_keys(space.keys, space.order, space.scratch, n)
            loss += self.weights[query] * max(1 - self.ndcg(space.order, start, n), 0.0)
            if self.grad_hess != NULL:
                self.fill_blocks(space, start, n)
                self.write_gradients(space, start, n, self.weights[query], &sums)
        task.loss, task.sums = loss * self.loss_factor, sums

    cdef double ndcg(self, const SortedEntry* order, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        """Tied rows have their mean gain."""
        cdef Py_ssize_t first, rank = 0
        cdef double gain, discount, total = 0
        while rank < min(n, self.k):
            first, gain, discount = rank, 0, 0
            while rank < n and code_of(order[rank]) == first:
                gain += self.gains[start + position_of(order[rank])]
                discount += self.discounts[rank] if rank < self.k else 0
                rank += 1
            total += gain * discount / (rank - first)
        return total

    cdef void fill_blocks(self, Workspace* space, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
        cdef const uint32_t* rows = &self.rows[start]
        cdef double highest = self.scores[rows[position_of(space.order[0])]]
        cdef Py_ssize_t rank, i, lane
        cdef RankedBlock* block = space.blocks + (n - 1) // RANK_LANES
        for lane in range(RANK_LANES):
            block.scores[lane], block.gains[lane], block.discounts[lane] = ZERO, ZERO, ONE
        for rank in range(n):
            block, lane = space.blocks + rank // RANK_LANES, rank % RANK_LANES
            i = position_of(space.order[rank])
            block.scores[lane] = clip(self.scores[rows[i]] - highest)
            block.gains[lane], block.discounts[lane] = self.gains[start + i], self.discounts[rank]

    cdef void write_gradients(
        self, Workspace* space, Py_ssize_t start, Py_ssize_t n, double weight, GradientSums* sums
    ) noexcept nogil:
        cdef double total = 2 * kernels.add_pair_lambdas(space.blocks, n, self.n_top, self.min_gap)
        cdef GradientSums own = GradientSums(0, 0)
        cdef const RankedBlock* block
        cdef Py_ssize_t rank, lane
        cdef GradHess pair
        if total > 0:
            weight *= (log1p(total) if total < 1 else log(1 + total)) * LOG2_E / total
        for rank in range(n):
            block, lane = space.blocks + rank // RANK_LANES, rank % RANK_LANES
            pair = GradHess(block.gradients[lane] * weight, block.hessians[lane] * weight)
            self.grad_hess[self.rows[start + position_of(space.order[rank])]] = pair
            own.gradients += fabs(pair.gradient)
            own.hessians += pair.hessian
        sums.gradients += own.gradients
        sums.hessians += own.hessians

"""Gradient boosting's rounds: differentiate the loss, grow a tree for each output, and step."""

cimport cython
from libc.math cimport log, rint
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

import numpy as np

from ..base.arena cimport Arena, arena_alloc, arena_free
from ..base.quickselect cimport WeightedValue, select_quantile
from ..base.thread_pool cimport Job, ThreadPool
from .binned_data cimport BinnedData
from .gradients cimport Gradients
from .grower cimport GrowerParams, GrowingNode, tree_seed
from .leaf_values cimport (
    WEIGHT_UNITS, Bounds, NodeRecord, Shrinkage, apply_shrinkage, keep_trends, quantize_weight,
)
from .local_grower cimport LocalGrower
from .losses cimport HUBER, N_TOTALS, PINBALL, LossContext
from .row_partition cimport RowRange, Shard, add_to_scores

cdef enum:
    HUBER_SAMPLE = 4096

NODE_RECORD_DTYPE = np.dtype(
    [("left_bins", "u1", 32)]
    + [(name, "f8") for name in ("value", "weight", "split_gain", "gain")]
    + [(name, "i4") for name in ("column", "first_child", "bin", "missing_side", "n_rows", "node_id")]
)


cpdef double balancing_shift(double excess) noexcept nogil:
    """The logarithm of this ratio, rounded so that the order of its sums does not show."""
    return rint(log(excess) * 4096) / 4096


@cython.final
cdef class Booster:
    """One model in the making. The rows of `slopes` are the bins', and it updates their scores.

    Between rounds a caller may overwrite the slopes with those of another loss. A booster borrows
    the scratch of any `sibling`, which has the same bins, shape and team and never runs meanwhile.
    """

    cdef readonly Gradients slopes
    cdef LossContext* loss
    cdef Shrinkage shrinkage
    cdef double quantile
    cdef double max_weight  # of a row, in the quantile that sets Huber's threshold
    cdef Py_ssize_t n_counted  # the training rows, which come first
    cdef double total_weight  # of those, for a log link
    cdef double recorded_origin  # `loss.origin` when the last tree was recorded; see `balance`
    cdef readonly double[N_TOTALS] drift  # what moving Huber's threshold has taken off the totals
    cdef ThreadPool pool
    cdef bint by_output  # each member grows whole trees; otherwise the team shares each
    cdef list growers
    cdef void** grower_of_member
    cdef Arena arena
    cdef Py_ssize_t n_portions, most_nodes
    cdef uint64_t seed
    cdef readonly Py_ssize_t round
    cdef NodeRecord* drafts  # this round's, `most_nodes` for each output
    cdef int32_t* n_drafted
    cdef WeightedValue* residuals  # by row, for a loss that needs quantiles; it has one output
    cdef Bounds* bounds  # by node, likewise
    cdef NodeRecord* records
    cdef Py_ssize_t n_records, room
    cdef bint failed

    def __cinit__(
        self, BinnedData bins not None, Gradients slopes not None, GrowerParams shape, trends, Shrinkage shrinkage,
        uint64_t seed, Py_ssize_t first_round, ThreadPool pool not None, Booster sibling,
    ):
        cdef Py_ssize_t i, n_outputs = slopes.loss.n_outputs, n_rows = bins.n_rows
        self.slopes, self.loss, self.quantile = slopes, &slopes.loss, slopes.loss.parameter
        self.pool, self.shrinkage, self.seed, self.round = pool, shrinkage, seed, first_round
        # Otherwise one heavy row, once it is fitted, would shrink the threshold to nothing.
        self.max_weight = shape.typical_weight * max(bins.n_train / 100.0, 10.0)
        self.by_output = n_outputs >= 2 * pool.n_threads
        self.growers = sibling.growers if sibling is not None else [
            LocalGrower(bins, shape, trends, None if self.by_output else pool)
            for _ in range(pool.n_threads if self.by_output else 1)
        ]
        self.most_nodes = 2 * shape.max_leaves
        self.n_portions = max(min(pool.n_threads, n_rows * n_outputs // 4096), n_rows * n_outputs >> 22)
        self.n_portions = min(max(self.n_portions, 1), slopes.n_blocks)
        self.grower_of_member = <void**>self.take(len(self.growers) * sizeof(void*))
        for i in range(len(self.growers)):
            self.grower_of_member[i] = <void*>self.growers[i]
        self.drafts = <NodeRecord*>self.take(n_outputs * self.most_nodes * sizeof(NodeRecord))
        self.n_drafted = <int32_t*>self.take(n_outputs * sizeof(int32_t))
        if self.loss.family == PINBALL or self.loss.family == HUBER:
            self.residuals = <WeightedValue*>self.take(n_rows * sizeof(WeightedValue))
            self.bounds = <Bounds*>self.take(self.most_nodes * sizeof(Bounds))
        self.n_counted, self.recorded_origin = bins.n_train, self.loss.origin
        for i in range(self.n_counted if self.slopes.keeps_total else 0):
            self.total_weight += 1 if self.loss.weights == NULL else self.loss.weights[i]
        with nogil:
            self.compute_gradients()
        pool.raise_if_stopped()

    def __dealloc__(self):
        arena_free(&self.arena)
        free(self.records)

    cdef void* take(self, size_t size) except NULL:
        cdef void* memory = arena_alloc(&self.arena, size)
        if memory == NULL:
            raise MemoryError
        return memory

    def advance(self, double[:, ::1] losses):
        """A round for each row of `losses`: as many of its totals as there is room for.

        Huber's totals include `drift`, so each differs from the last by what the round did to the
        loss that it was fitting. After Ctrl-C the rounds that were finished are still recorded,
        and counted in `round`.
        """
        cdef double[N_TOTALS] totals
        cdef Py_ssize_t i, j
        with nogil:
            for i in range(losses.shape[0]):
                self.grow_trees()
                if not self.has_stopped():
                    self.evaluate_round(totals)
                if self.has_stopped() or not self.keep_drafts():
                    break
                for j in range(min(losses.shape[1], <Py_ssize_t>N_TOTALS)):
                    losses[i, j] = totals[j]
                self.round += 1
        self.pool.raise_if_stopped()

    def nodes(self):
        """Of all the trees, by round and output. The booster is freed, and goes no further."""
        nodes = np.frombuffer((<char*>self.records)[:self.n_records * sizeof(NodeRecord)], NODE_RECORD_DTYPE)
        free(self.records)
        self.records, self.n_records, self.growers, self.slopes = NULL, 0, None, None
        return nodes

    cdef bint has_stopped(self) noexcept nogil:
        if self.failed:
            self.pool.out_of_memory()
        return self.pool.should_stop(0)

    cdef void evaluate_round(self, double* totals) noexcept nogil:
        """Write the totals of the loss, and differentiate for the next round."""
        cdef int side
        if self.loss.family == HUBER:  # first under the threshold that this round was fitted with
            self.find_slopes()
        else:
            self.compute_gradients()
        for side in range(N_TOTALS):
            totals[side] = self.slopes.totals[side] + self.drift[side]
        if self.loss.family == HUBER:
            self.compute_gradients()
            for side in range(N_TOTALS):
                self.drift[side] = totals[side] - self.slopes.totals[side]

    cdef void compute_gradients(self) noexcept nogil:
        if self.loss.family == HUBER:
            # The loss clips residuals at 1e13, and squares them in single precision.
            self.loss.parameter = min(max(self.typical_residual(), 1e-12), 1e13)
        if self.slopes.keeps_total:
            self.balance()
        self.find_slopes()

    cdef void find_slopes(self) noexcept nogil:
        self.run_on_blocks(slopes_job)
        self.slopes.add_up()

    cdef void balance(self) noexcept nogil:
        """Shift the model so that its predictions have the training targets' weighted total.

        Moving the origin does that without a pass over the scores; `keep_drafts` tells the tree.
        """
        self.run_on_blocks(predictions_job)
        self.loss.origin += balancing_shift(self.slopes.add_up_predictions() / self.total_weight)

    cdef void run_on_blocks(self, Job job) noexcept nogil:
        cdef double work = 4.0 * self.loss.n_outputs * self.loss.n_rows
        if self.by_output:
            self.pool.run(job, <void*>self, self.n_portions)
        else:
            (<LocalGrower>self.grower_of_member[0]).run(job, <void*>self, self.n_portions, work)

    cdef double typical_residual(self) noexcept nogil:
        """The quantile of their sizes past which Huber's loss is straight. Zeros set no scale."""
        cdef Py_ssize_t row, n = 0, n_rows = self.n_counted
        cdef Py_ssize_t step = (n_rows // HUBER_SAMPLE) | 1
        cdef int64_t units, max_units = quantize_weight(&self.max_weight, 0)
        cdef double residual
        for row in range(n_rows // step):
            row *= step
            residual = (self.loss.targets[row] - self.loss.scores[row]) * self.loss.unit
            units = min(quantize_weight(self.loss.weights, row), max_units)
            self.residuals[n] = WeightedValue(abs(residual), units)
            n += residual != 0 and not self.loss.held_out[row]
        return select_quantile(self.residuals, n, self.quantile) if n else 1

    cdef void grow_trees(self) noexcept nogil:
        cdef Py_ssize_t output
        if self.by_output:
            self.pool.run(tree_job, <void*>self, self.loss.n_outputs)
        for output in range(0 if self.by_output else self.loss.n_outputs):
            self.grow_tree(<LocalGrower>self.grower_of_member[0], output)

    cdef void grow_tree(self, LocalGrower grower, Py_ssize_t output) noexcept nogil:
        cdef NodeRecord* records = self.drafts + output * self.most_nodes
        cdef Step step = Step(<void*>self, <void*>grower, records, output)
        grower.grow(
            self.loss.grad_hess + output * self.loss.n_rows, self.slopes.output_sums[output],
            self.loss.held_out, tree_seed(self.seed, self.round, output),
        )
        if grower.failed:
            self.failed = True
            return
        grower.run(describe_job, &step, grower.n_nodes, self.describing_work(grower))
        self.finish_records(grower, records)
        grower.run(step_job, &step, grower.n_shards, 2.0 * self.loss.n_rows)
        self.n_drafted[output] = grower.n_nodes

    cdef inline double describing_work(self, LocalGrower grower) noexcept nogil:
        cdef int per_row = 8 * (self.loss.family == PINBALL) + (self.loss.weights != NULL)
        return per_row * grower.nodes.n_rows

    cdef void describe(self, LocalGrower grower, Py_ssize_t place, NodeRecord* record) noexcept nogil:
        """With the node's step as its value, and its weight if it is a leaf."""
        cdef const GrowingNode* node = &grower.nodes[place]
        grower.write_record(place, record)
        if node.n_rows and not node.first_child and self.describing_work(grower):
            self.read_rows(grower, node, record)

    cdef void read_rows(self, LocalGrower grower, const GrowingNode* leaf, NodeRecord* record) noexcept nogil:
        """Weigh the leaf. The pinball loss has no curvature, so its step is a quantile."""
        cdef WeightedValue* residuals = self.residuals
        cdef Py_ssize_t shard, i, row, n = 0
        cdef int64_t units = 0
        cdef RowRange rows
        for shard in range(grower.n_shards if self.loss.family == PINBALL else 0):
            residuals += leaf.row_ranges[shard].sampled.start
        for shard in range(grower.n_shards):
            rows = leaf.row_ranges[shard].sampled
            for i in range(rows.start, rows.start + rows.n):
                row = grower.shards[shard].sampled[i]
                units += quantize_weight(self.loss.weights, row)
                if self.loss.family == PINBALL:
                    residuals[n] = WeightedValue(
                        (self.loss.targets[row] - self.loss.scores[row]) * self.loss.unit,
                        quantize_weight(self.loss.weights, row),
                    )
                    n += 1
        record.weight = units / <double>WEIGHT_UNITS
        if n:
            record.value = select_quantile(residuals, n, self.quantile)

    cdef void finish_records(self, LocalGrower grower, NodeRecord* records) noexcept nogil:
        if self.loss.family == PINBALL and grower.monotonic_cst.shape[0]:
            keep_trends(records, grower.n_nodes, &grower.monotonic_cst[0], self.bounds)
        apply_shrinkage(records, grower.n_nodes, self.shrinkage, self.round)

    cdef bint keep_drafts(self) noexcept nogil:
        cdef Py_ssize_t i, output, needed = self.n_records + self.loss.n_outputs * self.most_nodes
        cdef NodeRecord* records
        if needed > self.room:
            records = <NodeRecord*>realloc(self.records, 2 * needed * sizeof(NodeRecord))
            if records == NULL:
                self.pool.out_of_memory()
                return False
            self.records, self.room = records, 2 * needed
        for i in range(self.n_drafted[0] if self.slopes.keeps_total else 0):
            self.drafts[i].value += self.recorded_origin - self.loss.origin
        self.recorded_origin = self.loss.origin
        for output in range(self.loss.n_outputs):
            memcpy(
                self.records + self.n_records, self.drafts + output * self.most_nodes,
                self.n_drafted[output] * sizeof(NodeRecord),
            )
            self.n_records += self.n_drafted[output]
        return True


cdef struct Step:  # one tree's, on its way into the scores
    void* booster
    void* grower
    NodeRecord* records
    Py_ssize_t output


cdef void slopes_job(void* booster, Py_ssize_t portion, int _thread_id) noexcept nogil:
    cdef Py_ssize_t n_blocks = (<Booster>booster).slopes.n_blocks, n = (<Booster>booster).n_portions
    (<Booster>booster).slopes.find_blocks(n_blocks * portion // n, n_blocks * (portion + 1) // n)


cdef void predictions_job(void* booster, Py_ssize_t portion, int _thread_id) noexcept nogil:
    cdef Py_ssize_t n_blocks = (<Booster>booster).slopes.n_blocks, n = (<Booster>booster).n_portions
    (<Booster>booster).slopes.predict_blocks(
        n_blocks * portion // n, n_blocks * (portion + 1) // n, (<Booster>booster).n_counted
    )


cdef void tree_job(void* booster, Py_ssize_t output, int thread_id) noexcept nogil:
    (<Booster>booster).grow_tree(<LocalGrower>(<Booster>booster).grower_of_member[thread_id], output)


cdef void describe_job(void* context, Py_ssize_t place, int _thread_id) noexcept nogil:
    cdef Step* step = <Step*>context
    (<Booster>step.booster).describe(<LocalGrower>step.grower, place, step.records + place)


cdef void step_job(void* context, Py_ssize_t i, int _thread_id) noexcept nogil:
    cdef Step* step = <Step*>context
    cdef const Shard* shard = &(<LocalGrower>step.grower).shards[i]
    cdef const LossContext* loss = (<Booster>step.booster).loss
    cdef double* scores = <double*>loss.scores + step.output * loss.n_rows
    cdef const GrowingNode* node
    cdef Py_ssize_t place
    for place in range((<LocalGrower>step.grower).n_nodes):
        node = &(<LocalGrower>step.grower).nodes[place]
        if not node.first_child:
            add_to_scores(shard, node.row_ranges[i], step.records[place].value, scores)

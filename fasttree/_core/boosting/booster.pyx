"""The gradient boosting loop: compute gradients, grow the trees of a round, update the scores."""

cimport cython
from libc.math cimport ceil, log, rint
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

import numpy as np

from ..base.arena cimport Arena, arena_alloc_or_raise, arena_free, reserve
from ..base.quickselect cimport WeightedValue, select_quantile
from ..base.random cimport splitmix64
from ..base.thread_pool cimport Job, ThreadPool
from .binned_data cimport BinnedData
from .gradients cimport Gradients
from .grower cimport GrowerParams, GrowingNode, tree_seed
from .leaf_values cimport (
    WEIGHT_UNITS, NodeRecord, Shrinkage, ValueBounds, apply_shrinkage, enforce_monotonic,
    quantize_weight,
)
from .local_grower cimport LocalGrower
from .losses cimport LISTWISE, N_TOTALS, NO_KERNEL, PINBALLS, LossContext
from .quantile_steps cimport LeafSample, draw_leaf_sample, find_quantile_step
from .row_blocks cimport add_to_scores, count_row_blocks
from .row_partition cimport RowRange, Shard
from .vector_leaves cimport VectorLeaves

cdef enum:
    RESIDUAL_SAMPLE_ROWS = 4096

NODE_RECORD_DTYPE = np.dtype(
    [("left_bins", "u1", 32)]
    + [(name, "f8") for name in ("value", "weight", "split_gain", "gain")]
    + [(name, "i4") for name in ("column", "first_child", "bin", "missing_side", "n_rows")]
    + [("node_id", "i4")]
)


cdef struct Refits:  # what the objective has refitted in every round; 0 turns each off
    double leaf_quantile  # a leaf's step is this quantile of its residuals
    int64_t quantile_sample_rows  # a vector leaf's quantiles are of a sample of about this size
    double parameter_quantile  # the kernel's parameter is this quantile of the absolute residuals
    bint reweight_leaves  # a leaf's step is that of least squares reweighted for Huber's loss
    bint intercept  # under a log link, so that the predictions sum to the targets' total


def vector_record_dtype(Py_ssize_t n_outputs):
    """A node's record, followed by its value for each output."""
    return np.dtype([*NODE_RECORD_DTYPE.descr, ("values", "f8", (n_outputs,))])


cpdef double intercept_shift(double ratio) noexcept nogil:
    """The logarithm of a ratio of sums, rounded so that their order of addition does not show."""
    return rint(log(ratio) * 4096) / 4096


@cython.final
cdef class Booster:
    """Trains one model. `gradients` has the rows of `bins`, and its scores are updated in place.

    If the loss has no kernel, the caller writes the gradients before each round. A booster borrows
    the growers of any `sibling`, which has the same bins, params and pool and never runs meanwhile.
    With `has_vector_leaves` a round has one tree, and otherwise one for each output. Any
    `sketch_directions` are unit vectors over the outputs, which vector leaves take in turn.
    """

    cdef readonly Gradients gradients
    cdef LossContext* loss
    cdef Shrinkage shrinkage
    cdef Refits refits
    cdef double max_weight  # of a row, in `residual_quantile`
    cdef Py_ssize_t n_train  # the training rows come first
    cdef double train_weight
    cdef double recorded_origin  # `loss.origin` when the last tree was recorded
    cdef readonly double[N_TOTALS] drift  # what refitting the parameter has taken off the totals
    cdef ThreadPool pool
    cdef bint parallel_outputs  # each thread grows whole trees; otherwise all work on each tree
    cdef VectorLeaves vector_leaves  # or None
    cdef list growers  # on all the columns
    cdef list selection_growers  # on some of them, or None
    cdef void** thread_growers  # those in use
    cdef object constraints
    cdef double[:, ::1] column_gains  # by grower, or None
    cdef Arena arena
    cdef Py_ssize_t n_chunks, max_nodes, n_trees  # the last in a round
    cdef uint64_t seed
    cdef readonly Py_ssize_t round
    cdef NodeRecord* pending  # this round's records, `max_nodes` for each tree
    cdef int32_t* n_pending
    cdef WeightedValue* residuals  # by grower and row, for refits to a quantile
    cdef uint32_t* sample_rows  # by row, for those of vector leaves
    cdef ValueBounds* bounds  # by node, for monotonic constraints, which need a single output
    cdef char* records  # each is followed by its values, if leaves are vectors
    cdef object record_dtype
    cdef Py_ssize_t n_records, capacity, record_size
    cdef bint failed

    def __cinit__(
        self, BinnedData bins not None, Gradients gradients not None, GrowerParams params,
        constraints, Shrinkage shrinkage, Refits refits, uint64_t seed, Py_ssize_t first_round,
        ThreadPool pool not None, Booster sibling, bint has_vector_leaves, sketch_directions,
    ):
        cdef Py_ssize_t i, n_outputs = gradients.loss.n_outputs, n_scores = n_outputs * bins.n_rows
        self.gradients, self.loss, self.refits = gradients, &gradients.loss, refits
        self.pool, self.shrinkage, self.seed, self.round = pool, shrinkage, seed, first_round
        # Otherwise one heavy row, once it is fitted, would shrink the quantile to nothing.
        self.max_weight = params.typical_weight * max(bins.n_train / 100.0, 10.0)
        self.n_trees = 1 if has_vector_leaves else n_outputs
        self.parallel_outputs = self.n_trees >= 2 * pool.n_threads
        self.growers = sibling.growers if sibling is not None else [
            LocalGrower(bins, params, constraints, None if self.parallel_outputs else pool)
            for _ in range(pool.n_threads if self.parallel_outputs else 1)
        ]
        self.record_dtype = NODE_RECORD_DTYPE
        if has_vector_leaves:
            self.vector_leaves = VectorLeaves(gradients, self.growers[0], sketch_directions)
            self.record_dtype = vector_record_dtype(n_outputs)
        self.max_nodes, self.record_size = 2 * params.max_leaves, self.record_dtype.itemsize
        self.n_chunks = max(min(pool.n_threads, n_scores // 4096), n_scores >> 22)
        self.n_chunks = min(max(self.n_chunks, 1), gradients.n_blocks)
        self.thread_growers = <void**>self.allocate(len(self.growers) * sizeof(void*))
        self.constraints, self.column_gains = constraints, None
        self.use_growers(self.growers)
        self.pending = <NodeRecord*>self.allocate(
            self.n_trees * self.max_nodes * sizeof(NodeRecord)
        )
        self.n_pending = <int32_t*>self.allocate(self.n_trees * sizeof(int32_t))
        if self.refits_steps() or refits.parameter_quantile:
            self.residuals = <WeightedValue*>self.allocate(
                len(self.growers) * bins.n_rows * sizeof(WeightedValue)
            )
            self.bounds = <ValueBounds*>self.allocate(self.max_nodes * sizeof(ValueBounds))
        if has_vector_leaves and self.loss.kernel == PINBALLS:
            self.sample_rows = <uint32_t*>self.allocate(bins.n_rows * sizeof(uint32_t))
            self.vector_leaves.refitted_steps = <double*>self.allocate(
                self.max_nodes * n_outputs * sizeof(double)
            )
        self.n_train, self.recorded_origin = bins.n_train, self.loss.origin
        if refits.intercept:
            for i in range(self.n_train):
                self.train_weight += 1 if self.loss.weights == NULL else self.loss.weights[i]
        with nogil:
            self.prepare_round()
        pool.raise_if_stopped()

    def __dealloc__(self):
        arena_free(&self.arena)
        free(self.records)

    cdef void* allocate(self, size_t size) except NULL:
        return arena_alloc_or_raise(&self.arena, size)

    cdef int use_growers(self, list growers) except -1:
        cdef Py_ssize_t i
        for i in range(len(growers)):
            self.thread_growers[i] = <void*>growers[i]
        if self.vector_leaves is not None:
            self.vector_leaves.grower = growers[0]
        return 0

    def use_all_columns(self):
        """Grow the next trees on all columns, and return their best gains, by grower and column.

        That array starts at zero, and `advance` updates it until `use_selection` is called.
        """
        cdef BinnedData bins = (<LocalGrower>self.growers[0]).data
        self.use_growers(self.growers)
        self.column_gains = np.zeros((len(self.growers), bins.n_columns))
        return self.column_gains.base

    def use_selection(self, BinnedData selection not None):
        """Grow the next trees on these columns of the bins."""
        cdef LocalGrower grower
        self.column_gains, growers = None, [
            LocalGrower(selection, grower.params, self.constraints, grower.pool)
            for grower in self.growers
        ]
        self.use_growers(growers)
        self.selection_growers = growers

    def advance(self, double[:, ::1] losses):
        """Run a round for each row of `losses`, and write as many loss totals as the row holds.

        The totals include `drift`, so each differs from the last by the round's effect on the loss
        that it was fitting. After Ctrl-C the finished rounds are recorded, and counted in `round`.
        """
        cdef double[N_TOTALS] totals
        cdef Py_ssize_t i, j
        for i in range(len(self.growers)):  # a sibling may have used them since
            (<LocalGrower>self.growers[i]).column_gains = (
                NULL if self.column_gains is None else &self.column_gains[i, 0]
            )
        with nogil:
            for i in range(losses.shape[0]):
                self.grow_trees()
                if not self.should_stop():
                    self.evaluate_round(totals)
                if self.should_stop() or not self.record_round():
                    break
                for j in range(min(losses.shape[1], <Py_ssize_t>N_TOTALS)):
                    losses[i, j] = totals[j]
                self.round += 1
        self.pool.raise_if_stopped()

    def finish(self):
        """Return the records of all trees, by round and output. The booster cannot go on."""
        records = self.records[:self.n_records * self.record_size]
        free(self.records)
        self.records, self.n_records, self.growers, self.gradients = NULL, 0, None, None
        self.vector_leaves = self.selection_growers = None
        return np.frombuffer(records, self.record_dtype)

    cdef bint should_stop(self) noexcept nogil:
        if self.failed:
            self.pool.out_of_memory()
        return self.pool.should_stop(0)

    cdef void evaluate_round(self, double* totals) noexcept nogil:
        """Write the loss totals, and prepare the next round."""
        cdef int i
        if self.refits.parameter_quantile:  # first with the parameter that this round used
            self.compute_gradients()
        else:
            self.prepare_round()
        for i in range(N_TOTALS):
            totals[i] = self.gradients.totals[i] + self.drift[i]
        if self.refits.parameter_quantile:
            self.prepare_round()
            for i in range(N_TOTALS):
                self.drift[i] = totals[i] - self.gradients.totals[i]

    cdef void prepare_round(self) noexcept nogil:
        if self.refits.parameter_quantile:
            # The kernels clip residuals at 1e13, and square them in single precision.
            self.loss.parameter = min(max(self.residual_quantile(), 1e-12), 1e13)
        if self.refits.intercept:
            # Moving the origin needs no pass over the scores. `record_round` shifts the tree.
            self.run_on_blocks(predictions_job)
            self.loss.origin += intercept_shift(
                self.gradients.sum_block_predictions() / self.train_weight
            )
        self.compute_gradients()

    cdef void compute_gradients(self) noexcept nogil:
        if self.loss.kernel == LISTWISE:
            self.gradients.compute_listwise(<LocalGrower>self.thread_growers[0])
        elif self.loss.kernel != NO_KERNEL:
            self.run_on_blocks(gradients_job)
            self.gradients.sum_blocks()

    cdef void run_on_blocks(self, Job job) noexcept nogil:
        cdef double work = 4.0 * self.loss.n_outputs * self.loss.n_rows
        if self.parallel_outputs:
            self.pool.run(job, <void*>self, self.n_chunks)
        else:
            (<LocalGrower>self.thread_growers[0]).run(job, <void*>self, self.n_chunks, work)

    cdef inline double residual(self, Py_ssize_t row, Py_ssize_t output) noexcept nogil:
        cdef double score = self.loss.scores[output * self.loss.n_rows + row]
        return (self.loss.targets[row] - score) * self.loss.unit

    cdef double residual_quantile(self) noexcept nogil:
        """Of the absolute residuals of a sample of rows. Zeros set no scale, and are left out."""
        cdef Py_ssize_t row, n = 0, step = (self.n_train // RESIDUAL_SAMPLE_ROWS) | 1
        cdef int64_t weight, max_weight = quantize_weight(&self.max_weight, 0)
        cdef double residual
        for row in range(self.n_train // step):
            row *= step
            residual = self.residual(row, 0)
            weight = min(quantize_weight(self.loss.weights, row), max_weight)
            self.residuals[n] = WeightedValue(abs(residual), weight)
            n += residual != 0 and not self.loss.held_out[row]
        return select_quantile(self.residuals, n, self.refits.parameter_quantile) if n else 1

    cdef void grow_trees(self) noexcept nogil:
        cdef Py_ssize_t output
        if self.vector_leaves is not None:
            self.grow_vector_tree(<LocalGrower>self.thread_growers[0])
        elif self.parallel_outputs:
            self.pool.run(tree_job, <void*>self, self.loss.n_outputs)
        else:
            for output in range(self.loss.n_outputs):
                self.grow_tree(<LocalGrower>self.thread_growers[0], 0, output)

    cdef void grow_tree(self, LocalGrower grower, int thread_id, Py_ssize_t output) noexcept nogil:
        cdef NodeRecord* records = self.pending + output * self.max_nodes
        cdef TreeJobContext tree = TreeJobContext(
            <void*>self, <void*>grower, records, output, thread_id
        )
        grower.grow(
            self.loss.grad_hess + output * self.loss.n_rows, self.gradients.output_sums[output],
            self.loss.held_out, self.gradients.sampling_groups,
            tree_seed(self.seed, self.round, output),
        )
        if grower.failed:
            self.failed = True
            return
        grower.run(record_job, &tree, grower.n_nodes, self.leaf_work(grower))
        if self.refits_steps() and grower.monotonic_cst.shape[0]:
            enforce_monotonic(records, grower.n_nodes, &grower.monotonic_cst[0], self.bounds)
        apply_shrinkage(records, grower.n_nodes, self.shrinkage, self.round)
        grower.run(update_scores_job, &tree, grower.n_shards, 2.0 * self.loss.n_rows)
        self.n_pending[output] = grower.n_nodes

    cdef void grow_vector_tree(self, LocalGrower grower) noexcept nogil:
        cdef TreeJobContext tree = TreeJobContext(<void*>self, <void*>grower, self.pending, 0, 0)
        self.vector_leaves.grow(tree_seed(self.seed, self.round, 0), self.round)
        if not grower.failed:
            grower.run(record_job, &tree, grower.n_nodes, self.leaf_work(grower))
        if not grower.failed:
            self.vector_leaves.fit_leaves(self.pending, self.shrinkage, self.round)
        self.failed, self.n_pending[0] = grower.failed, grower.n_nodes

    cdef inline double leaf_quantile(self, Py_ssize_t output) noexcept nogil:
        if self.loss.kernel == PINBALLS:
            return self.loss.quantiles[output].level
        return self.refits.leaf_quantile

    cdef inline bint refits_steps(self) noexcept nogil:
        return self.leaf_quantile(0) != 0 or self.refits.reweight_leaves

    cdef inline double leaf_work(self, LocalGrower grower) noexcept nogil:
        """The cost of `refit_leaf` on all leaves; 0 if their rows need not be read."""
        cdef int per_row = 8 * self.refits_steps() + (self.loss.weights != NULL)
        return per_row * grower.nodes.n_rows

    cdef void write_record(
        self, LocalGrower grower, const TreeJobContext* tree, Py_ssize_t node_id
    ) noexcept nogil:
        cdef const GrowingNode* node = &grower.nodes[node_id]
        grower.write_record(node_id, tree.records + node_id)
        if node.n_rows and not node.first_child and self.leaf_work(grower):
            self.refit_leaf(grower, tree, node_id)

    cdef void refit_leaf(
        self, LocalGrower grower, const TreeJobContext* tree, Py_ssize_t node_id
    ) noexcept nogil:
        """Set the leaf's weight from its rows, and refit its step if the objective asks."""
        cdef const GrowingNode* leaf = &grower.nodes[node_id]
        cdef NodeRecord* record = tree.records + node_id
        cdef WeightedValue* residuals = self.residuals
        cdef Py_ssize_t shard, i, row, n = 0, output = tree.output
        cdef bint has_quantile = self.leaf_quantile(output) != 0 and self.sample_rows == NULL
        cdef int64_t weight, total_weight = 0, reweighted = 0
        cdef double factor, delta = self.loss.parameter
        cdef RowRange rows
        if has_quantile:
            residuals += tree.thread_id * self.loss.n_rows + buffer_start(leaf, grower.n_shards)
        for shard in range(grower.n_shards):
            rows = leaf.row_ranges[shard].sampled
            for i in range(rows.start, rows.start + rows.n):
                row = grower.shards[shard].sampled[i]
                weight = quantize_weight(self.loss.weights, row)
                total_weight += weight
                if has_quantile:
                    residuals[n] = WeightedValue(self.residual(row, output), weight)
                    n += 1
                elif self.refits.reweight_leaves:  # rounded up, so that the step is never too long
                    factor = delta / max(abs(self.residual(row, output)), delta)
                    reweighted += <int64_t>ceil(weight * factor)
        record.weight = total_weight / <double>WEIGHT_UNITS
        if n:
            record.value = select_quantile(residuals, n, self.leaf_quantile(output))
        elif reweighted:
            record.value *= total_weight / <double>reweighted
        elif self.sample_rows != NULL:
            self.refit_vector_leaf(grower, node_id, total_weight)

    cdef void refit_vector_leaf(
        self, LocalGrower grower, Py_ssize_t node_id, int64_t weight
    ) noexcept nogil:
        """Set the step of each output to its quantile of the residuals."""
        cdef const GrowingNode* leaf = &grower.nodes[node_id]
        cdef Py_ssize_t output, start = buffer_start(leaf, grower.n_shards)
        cdef double* steps = self.vector_leaves.refitted_steps + node_id * self.loss.n_outputs
        cdef LeafSample sample = LeafSample(self.sample_rows + start, self.residuals + start, 0, 0)
        if leaf.n_rows > self.refits.quantile_sample_rows > 0:
            sample.threshold = weight // self.refits.quantile_sample_rows
        draw_leaf_sample(
            &sample, self.loss, grower.shards, leaf.row_ranges, grower.n_shards,
            splitmix64(tree_seed(self.seed, self.round, 0) + 2),
        )
        for output in range(self.loss.n_outputs):
            steps[output] = find_quantile_step(&sample, self.loss, output)

    cdef bint record_round(self) noexcept nogil:
        """Append the pending records. False if memory ran out."""
        cdef Py_ssize_t i, needed = self.n_records + self.n_trees * self.max_nodes
        cdef char* end
        if not reserve(<void**>&self.records, &self.capacity, needed, self.record_size):
            self.pool.out_of_memory()
            return False
        if self.refits.intercept:
            for i in range(self.n_pending[0]):
                self.pending[i].value += self.recorded_origin - self.loss.origin
            self.recorded_origin = self.loss.origin
        for i in range(self.n_trees):
            end = self.records + self.n_records * self.record_size
            if self.vector_leaves is not None:
                self.vector_leaves.write_records(end, self.n_pending[i])
            else:
                memcpy(end, self.pending + i * self.max_nodes, self.n_pending[i] * self.record_size)
            self.n_records += self.n_pending[i]
        return True


cdef struct TreeJobContext:  # for the jobs that finish one tree
    void* booster
    void* grower
    NodeRecord* records
    Py_ssize_t output
    int thread_id  # that has the grower to itself; 0 if all threads share one


cdef inline Py_ssize_t buffer_start(const GrowingNode* leaf, Py_ssize_t n_shards) noexcept nogil:
    """Each leaf has its own part of a buffer by row, so that leaves can be refitted in parallel."""
    cdef Py_ssize_t shard, start = 0
    for shard in range(n_shards):
        start += leaf.row_ranges[shard].sampled.start
    return start


cdef inline Py_ssize_t first_block(void* booster, Py_ssize_t chunk) noexcept nogil:
    return (<Booster>booster).gradients.n_blocks * chunk // (<Booster>booster).n_chunks


cdef void gradients_job(void* booster, Py_ssize_t chunk, int _thread_id) noexcept nogil:
    (<Booster>booster).gradients.compute_blocks(
        first_block(booster, chunk), first_block(booster, chunk + 1)
    )


cdef void predictions_job(void* booster, Py_ssize_t chunk, int _thread_id) noexcept nogil:
    (<Booster>booster).gradients.predict_blocks(
        first_block(booster, chunk), first_block(booster, chunk + 1), (<Booster>booster).n_train
    )


cdef void tree_job(void* booster, Py_ssize_t output, int thread_id) noexcept nogil:
    (<Booster>booster).grow_tree(
        <LocalGrower>(<Booster>booster).thread_growers[thread_id], thread_id, output
    )


cdef void record_job(void* context, Py_ssize_t node_id, int _thread_id) noexcept nogil:
    cdef TreeJobContext* tree = <TreeJobContext*>context
    (<Booster>tree.booster).write_record(<LocalGrower>tree.grower, tree, node_id)


cdef void update_scores_job(void* context, Py_ssize_t i, int _thread_id) noexcept nogil:
    cdef TreeJobContext* tree = <TreeJobContext*>context
    cdef const Shard* shard = &(<LocalGrower>tree.grower).shards[i]
    cdef const LossContext* loss = (<Booster>tree.booster).loss
    cdef double* scores = <double*>loss.scores + tree.output * loss.n_rows
    cdef const GrowingNode* node
    cdef Py_ssize_t block, node_id, n_blocks = count_row_blocks(shard.n_rows)
    for block in range(n_blocks):
        for node_id in range((<LocalGrower>tree.grower).n_nodes):
            node = &(<LocalGrower>tree.grower).nodes[node_id]
            if not node.first_child:
                add_to_scores(
                    shard, node.row_ranges[i], block, n_blocks, tree.records[node_id].value, scores
                )

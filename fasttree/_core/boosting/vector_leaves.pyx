"""Vector leaves: sketch the gradients, grow one tree, and take a Newton step for each output."""

cimport cython
from libc.math cimport INFINITY, fabsf, sqrt
from libc.string cimport memcpy, memset

from ..base.arena cimport arena_alloc_or_raise, arena_free
from ..base.fast_math cimport bits_to_double, double_to_bits
from ..base.random cimport splitmix64, uniform_index
from .grower cimport GrowingNode
from .histogram cimport gradient_of, hessian_of, pack_grad_hess
from .leaf_values cimport apply_shrinkage
from .losses cimport LOSS_BLOCK_ROWS, SQUARED
from .row_partition cimport NodeRows, QuantizationScale, Shard, choose_scale, round_to_int
from .split_gain cimport Regularization, leaf_gain, leaf_output


@cython.final
cdef class VectorLeaves:
    """A workspace for the trees of one booster."""

    def __cinit__(self, Gradients gradients not None, LocalGrower grower not None, directions):
        cdef Py_ssize_t n_outputs = gradients.loss.n_outputs, n_rows = gradients.loss.n_rows
        cdef Py_ssize_t n_blocks = gradients.n_blocks, max_nodes = 2 * grower.params.max_leaves
        cdef Py_ssize_t n_slots = 2 * max_nodes * grower.n_threads
        cdef Arena* arena = &self.arena
        self.gradients, self.loss, self.grower = gradients, &gradients.loss, grower
        self.max_nodes, self.given_directions = max_nodes, directions
        self.direction = <float*>arena_alloc_or_raise(arena, n_outputs * sizeof(float))
        self.block_sums = <GradientSums*>arena_alloc_or_raise(
            arena, n_blocks * sizeof(GradientSums)
        )
        self.sketch = <GradHess*>arena_alloc_or_raise(arena, n_rows * sizeof(GradHess))
        self.slots = <int32_t*>arena_alloc_or_raise(arena, n_rows * sizeof(int32_t))
        self.slot_sums = <PackedGradHess*>arena_alloc_or_raise(
            arena, n_slots * sizeof(PackedGradHess)
        )
        self.slot_values = <double*>arena_alloc_or_raise(arena, n_slots * sizeof(double))
        self.records = <NodeRecord*>arena_alloc_or_raise(
            arena, n_outputs * max_nodes * sizeof(NodeRecord)
        )

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void grow(self, uint64_t seed, Py_ssize_t round_) noexcept nogil:
        cdef Py_ssize_t block, n_blocks = self.gradients.n_blocks
        cdef double work = <double>self.loss.n_outputs * self.loss.n_rows
        cdef GradientSums sums = GradientSums(0, 0)
        if self.given_directions is None:
            self.draw_direction(splitmix64(seed + 1))
        else:
            self.take_given_direction(round_)
        self.grower.run(sketch_job, <void*>self, n_blocks, work)
        if self.grower.failed:
            return
        for block in range(n_blocks):
            sums.gradients += self.block_sums[block].gradients
            sums.hessians += self.block_sums[block].hessians
        self.grower.grow(self.sketch, sums, self.loss.held_out, seed)

    cdef void take_given_direction(self, Py_ssize_t round_) noexcept nogil:
        cdef Py_ssize_t i = round_ % self.given_directions.shape[0]
        memcpy(self.direction, &self.given_directions[i, 0], self.loss.n_outputs * sizeof(float))

    cdef void draw_direction(self, uint64_t seed) noexcept nogil:
        """A unit vector of random signs.

        Of classes, half are raised, since raising them all would change no probability.
        """
        cdef Py_ssize_t output, n = self.loss.n_outputs, n_raised = n // 2
        cdef float size = <float>(1 / sqrt(n))
        cdef bint is_raised
        for output in range(n):
            if self.loss.kernel == SQUARED:
                is_raised = splitmix64(seed + output) & 1
            else:
                is_raised = uniform_index(n - output, splitmix64(seed + output)) < n_raised
            self.direction[output] = size if is_raised else -size
            n_raised -= is_raised

    cdef void fit_leaves(
        self, const NodeRecord* tree, Shrinkage shrinkage, Py_ssize_t round_
    ) noexcept nogil:
        cdef Py_ssize_t n_outputs = self.loss.n_outputs, n_rows = self.loss.n_rows
        self.tree, self.shrinkage, self.round = tree, shrinkage, round_
        self.grower.run(slots_job, <void*>self, self.grower.n_shards, n_rows)
        if not self.grower.failed:
            self.grower.run(output_job, <void*>self, n_outputs, 3.0 * n_outputs * n_rows)

    cdef void fit_output(self, Py_ssize_t output, int thread_id) noexcept nogil:
        """Find one output's steps and gains, as its own grower would for these splits."""
        cdef Py_ssize_t i, left, n_nodes = self.grower.n_nodes, n_rows = self.loss.n_rows
        cdef NodeRecord* records = self.records + output * self.max_nodes
        cdef PackedGradHess* sums = self.slot_sums + 2 * self.max_nodes * thread_id
        cdef double* values = self.slot_values + 2 * self.max_nodes * thread_id
        cdef double* scores = <double*>self.loss.scores + output * n_rows
        cdef const GradHess* pairs = self.loss.grad_hess + output * n_rows
        cdef const int32_t* slots = self.slots
        cdef QuantizationScale scale = choose_scale(
            self.gradients.output_sums[output], self.grower.data.n_train
        )
        cdef Regularization reg = Regularization(
            self.grower.params.l1 * scale.gradient, self.grower.params.l2 * scale.hessian + 1e-9,
            1, [0, 0], -INFINITY, INFINITY, False,
        )
        cdef PackedGradHess total
        cdef double gain
        memset(sums, 0, 2 * n_nodes * sizeof(PackedGradHess))
        for i in range(self.grower.data.n_train):
            sums[slots[i]] += pack_grad_hess(
                round_to_int(pairs[i].gradient * scale.gradient),
                max(round_to_int(pairs[i].hessian * scale.hessian), 1),
            )
        memcpy(records, self.tree, n_nodes * sizeof(NodeRecord))
        for i in range(n_nodes - 1, -1, -1):
            left = records[i].first_child
            if left:
                sums[2 * i] = sums[2 * left] + sums[2 * left + 2]
                gain = leaf_gain(&reg, sums[2 * left]) + leaf_gain(&reg, sums[2 * left + 2])
                gain -= leaf_gain(&reg, sums[2 * i])
                records[i].split_gain = max(gain, 0.0) * scale.hessian / scale.gradient ** 2
            elif self.refitted_steps != NULL:
                records[i].value = self.refitted_steps[i * self.loss.n_outputs + output]
            else:
                total = sums[2 * i]
                records[i].value = leaf_output(&reg, gradient_of(total), hessian_of(total))
                records[i].value *= scale.hessian / scale.gradient
        apply_shrinkage(records, n_nodes, self.shrinkage, self.round)
        for i in range(n_nodes):
            records[i].value = values[2 * i] = values[2 * i + 1] = shorten(records[i].value)
        for i in range(n_rows):
            scores[i] += values[slots[i]]

    cdef void write_records(self, char* out, Py_ssize_t n_nodes) noexcept nogil:
        cdef Py_ssize_t i, output
        cdef const NodeRecord* part
        cdef NodeRecord* record
        cdef double* values
        for i in range(n_nodes):
            record, values = <NodeRecord*>out, <double*>(out + sizeof(NodeRecord))
            record[0] = self.records[i]
            record.value = record.split_gain = record.gain = 0
            for output in range(self.loss.n_outputs):
                part = self.records + output * self.max_nodes + i
                values[output] = part.value
                record.split_gain += part.split_gain
                record.gain += part.gain
            out = <char*>(values + self.loss.n_outputs)


cdef inline double shorten(double value) noexcept nogil:
    """Keep 13 significant bits. A step's noise is far larger, and zeros compress in a file."""
    return bits_to_double(double_to_bits(value) & -(1LL << 40))


cdef void sketch_job(void* leaves, Py_ssize_t block, int _thread_id) noexcept nogil:
    cdef const LossContext* loss = (<VectorLeaves>leaves).loss
    cdef Py_ssize_t i, output, start = block * LOSS_BLOCK_ROWS
    cdef Py_ssize_t n = min(loss.n_rows - start, <Py_ssize_t>LOSS_BLOCK_ROWS)
    cdef GradHess* sketch = (<VectorLeaves>leaves).sketch + start
    cdef GradientSums sums = GradientSums(0, 0)
    cdef const GradHess* pairs
    cdef float factor, square
    memset(sketch, 0, n * sizeof(GradHess))
    for output in range(loss.n_outputs):
        pairs = loss.grad_hess + output * loss.n_rows + start
        factor = (<VectorLeaves>leaves).direction[output]
        square = factor * factor
        for i in range(n):
            sketch[i].gradient += factor * pairs[i].gradient
            sketch[i].hessian += square * pairs[i].hessian
    for i in range(n):
        sums.gradients += fabsf(sketch[i].gradient)
        sums.hessians += sketch[i].hessian
    (<VectorLeaves>leaves).block_sums[block] = sums


cdef void slots_job(void* leaves, Py_ssize_t index, int _thread_id) noexcept nogil:
    cdef const Shard* shard = &(<VectorLeaves>leaves).grower.shards[index]
    cdef const GrowingNode* nodes = (<VectorLeaves>leaves).grower.nodes
    cdef int32_t* slots = (<VectorLeaves>leaves).slots
    cdef Py_ssize_t i, node
    cdef NodeRows rows
    for node in range((<VectorLeaves>leaves).grower.n_nodes):
        if not nodes[node].first_child:
            rows = nodes[node].row_ranges[index]
            for i in range(rows.sampled.start, rows.sampled.start + rows.sampled.n):
                slots[shard.sampled[i]] = 2 * node
            for i in range(rows.unsampled.start, rows.unsampled.start + rows.unsampled.n):
                slots[shard.unsampled[i]] = 2 * node + 1


cdef void output_job(void* leaves, Py_ssize_t output, int thread_id) noexcept nogil:
    (<VectorLeaves>leaves).fit_output(output, thread_id)

"""Vector leaves: sketch the gradients, grow one tree, and take a Newton step for each output."""

cimport cython
from libc.string cimport memcpy, memset

from ..base.arena cimport arena_alloc_or_raise, arena_free
from .grower cimport GrowingNode
from .kernels cimport kernels
from .leaf_values cimport apply_shrinkage
from .row_partition cimport QuantizationScale, Shard, choose_scale
from .vector_steps cimport assign_slots, draw_direction, find_steps, join_records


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
            draw_direction(self.loss, seed, self.direction)
        else:
            self.take_given_direction(round_)
        self.grower.run(sketch_job, <void*>self, n_blocks, work)
        if self.grower.failed:
            return
        for block in range(n_blocks):
            sums.gradients += self.block_sums[block].gradients
            sums.hessians += self.block_sums[block].hessians
        self.grower.grow(self.sketch, sums, self.loss.held_out, NULL, seed)

    cdef void take_given_direction(self, Py_ssize_t round_) noexcept nogil:
        cdef Py_ssize_t i = round_ % self.given_directions.shape[0]
        memcpy(self.direction, &self.given_directions[i, 0], self.loss.n_outputs * sizeof(float))

    cdef void fit_leaves(
        self, const NodeRecord* tree, Shrinkage shrinkage, Py_ssize_t round_
    ) noexcept nogil:
        cdef Py_ssize_t n_outputs = self.loss.n_outputs, n_rows = self.loss.n_rows
        self.tree, self.shrinkage, self.round = tree, shrinkage, round_
        self.grower.run(slots_job, <void*>self, self.grower.n_shards, n_rows)
        if not self.grower.failed:
            self.grower.run(output_job, <void*>self, n_outputs, 3.0 * n_outputs * n_rows)

    cdef void fit_output(self, Py_ssize_t output, int thread_id) noexcept nogil:
        """Find one output's steps, and add them to its scores."""
        cdef Py_ssize_t i, n_nodes = self.grower.n_nodes, n_rows = self.loss.n_rows
        cdef NodeRecord* records = self.records + output * self.max_nodes
        cdef PackedGradHess* sums = self.slot_sums + 2 * self.max_nodes * thread_id
        cdef double* values = self.slot_values + 2 * self.max_nodes * thread_id
        cdef double* scores = <double*>self.loss.scores + output * n_rows
        cdef const GradHess* pairs = self.loss.grad_hess + output * n_rows
        cdef QuantizationScale scale = choose_scale(
            self.gradients.output_sums[output], self.grower.data.n_train
        )
        memset(sums, 0, 2 * n_nodes * sizeof(PackedGradHess))
        kernels.sum_by_slot(pairs, scale, self.slots, self.grower.data.n_train, sums)
        memcpy(records, self.tree, n_nodes * sizeof(NodeRecord))
        find_steps(records, n_nodes, sums, scale, &self.grower.params)
        if self.refitted_steps != NULL:
            for i in range(n_nodes):
                if not records[i].first_child:
                    records[i].value = self.refitted_steps[i * self.loss.n_outputs + output]
        apply_shrinkage(records, n_nodes, self.shrinkage, self.round)
        for i in range(n_nodes):
            values[2 * i] = values[2 * i + 1] = records[i].value
        kernels.add_by_slot(values, self.slots, n_rows, scores)

    cdef void write_records(self, char* out, Py_ssize_t n_nodes) noexcept nogil:
        join_records(self.records, self.max_nodes, self.loss.n_outputs, n_nodes, out)


cdef void sketch_job(void* leaves, Py_ssize_t block, int _thread_id) noexcept nogil:
    (<VectorLeaves>leaves).block_sums[block] = kernels.sketch_block(
        (<VectorLeaves>leaves).loss, (<VectorLeaves>leaves).direction, block,
        (<VectorLeaves>leaves).sketch,
    )


cdef void slots_job(void* leaves, Py_ssize_t index, int _thread_id) noexcept nogil:
    cdef const Shard* shard = &(<VectorLeaves>leaves).grower.shards[index]
    cdef const GrowingNode* nodes = (<VectorLeaves>leaves).grower.nodes
    cdef int32_t* slots = (<VectorLeaves>leaves).slots
    cdef Py_ssize_t node
    for node in range((<VectorLeaves>leaves).grower.n_nodes):
        if not nodes[node].first_child:
            assign_slots(shard, nodes[node].row_ranges[index], node, slots)


cdef void output_job(void* leaves, Py_ssize_t output, int thread_id) noexcept nogil:
    (<VectorLeaves>leaves).fit_output(output, thread_id)

# Cache blocking, for a shard that is larger than the cache.
#
# - A small node has few of the rows in any cache line. Nodes that are read one after another
#   therefore fetch the same lines from memory again and again.
# - A node's row indices mostly ascend, so the same fraction of several nodes covers about the same
#   block of the table. The nodes take turns in each block, which is then fetched once.
# - The blocks of a node are all its rows, whatever their order.
from libc.stdint cimport uint32_t

from ..base.fast_paths cimport fast_paths
from .binned_data cimport BinnedData, FeatureGroup, has_sparse_group
from .histogram cimport DENSE_RAW_SIZE, PackedGradHess
from .kernels cimport kernels
from .row_partition cimport NodeRows, RowRange, Shard


cdef enum:
    ROWS_PER_BLOCK = 1 << 15
    MIN_BLOCKS = 4  # fewer fit in the cache


cdef inline Py_ssize_t count_row_blocks(Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t n_blocks = n_rows // ROWS_PER_BLOCK
    return n_blocks if n_blocks >= MIN_BLOCKS and fast_paths.row_blocks else 1


cdef inline bint builds_in_blocks(BinnedData data, Py_ssize_t n_rows) noexcept nogil:
    """A sparse group's raw histogram can be too large for each node to have its own."""
    return count_row_blocks(n_rows) > 1 and not has_sparse_group(data)


cdef inline RowRange block_of(RowRange rows, Py_ssize_t block, Py_ssize_t n_blocks) noexcept nogil:
    cdef Py_ssize_t start = rows.n * block // n_blocks
    return RowRange(rows.start + start, rows.n * (block + 1) // n_blocks - start)


cdef inline void build_raw_histograms(
    const FeatureGroup* group, const Shard* shard, const RowRange* nodes, Py_ssize_t n_nodes,
    const PackedGradHess* grad_hess, PackedGradHess* raw,
) noexcept nogil:
    """Add each node's sampled rows to its own raw histogram. Those are DENSE_RAW_SIZE apart."""
    cdef Py_ssize_t block, i, n_blocks = count_row_blocks(shard.n_rows)
    cdef RowRange rows
    for block in range(n_blocks):
        for i in range(n_nodes):
            rows = block_of(nodes[i], block, n_blocks)
            kernels.build_histogram(
                group, shard.sampled + rows.start, rows.n, grad_hess, raw + i * DENSE_RAW_SIZE
            )


cdef inline void add_to_scores(
    const Shard* shard, NodeRows node, Py_ssize_t block, Py_ssize_t n_blocks, double value,
    double* scores,
) noexcept nogil:
    """Add a value to the scores of one block of a node's rows."""
    cdef RowRange rows = block_of(node.sampled, block, n_blocks)
    cdef Py_ssize_t i
    for i in range(rows.start, rows.start + rows.n):
        scores[shard.sampled[i]] += value
    rows = block_of(node.unsampled, block, n_blocks)
    for i in range(rows.start, rows.start + rows.n):
        scores[shard.unsampled[i]] += value

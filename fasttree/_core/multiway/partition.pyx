"""K-way partition of a node's rows and presorted entries, with C4.5's fractional rows."""

from libc.stdint cimport uint8_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy, memset

from ..base.fast_paths cimport fast_paths
from ..base.radix_sort cimport code_of, make_entry, position_of
from ..data.encoded_table cimport BYTE_CODES, MAX_BYTE_CODES
from ..grow.frontier cimport SharedRowBuffer, row_buffer_release
from ..grow.partition cimport partition_slice
from ..split.node_columns cimport drop_constant, set_slice_length
from ..split.node_stats cimport weight_at
from ..split.scan_items cimport count_below
from ..split.targets cimport row_weight


cdef inline uint32_t part_of_missing(const MultiwaySplit* split) noexcept nogil:
    return split.n_branches if split.missing_child < 0 else split.missing_child


cdef inline uint32_t part_of(
    const MultiwaySplit* split, const EncodedColumn* column, uint32_t code
) noexcept nogil:
    if code == column.missing_code:
        return part_of_missing(split)
    return position_of(split.entries[count_below(split.entries, split.n_entries - 1, code)])


cdef void assign_parts_by_codes(
    const MultiwaySplit* split, const EncodedColumn* column, const OpenNode* node,
    uint32_t* destinations,
) noexcept nogil:
    cdef const uint8_t* codes = column.codes.first
    cdef uint32_t[MAX_BYTE_CODES] parts
    cdef Py_ssize_t i, width = column.codes.stride
    if node.n_rows < column.length:
        for i in range(node.n_rows):
            destinations[i] = part_of(split, column, codes[node.rows[i] * width])
        return
    for i in range(column.length):
        parts[i] = part_of(split, column, i)
    for i in range(node.n_rows):
        destinations[i] = parts[codes[node.rows[i] * width]]


cdef void assign_parts_presorted(
    const MultiwaySplit* split, const EncodedColumn* column, const ColumnSlice* slice,
    const OpenNode* node, uint32_t* destinations,
) noexcept nogil:
    cdef uint32_t code, part = part_of(split, column, column.common_code)
    cdef const SortedEntry* bound = split.entries
    cdef const SortedEntry* last = split.entries + split.n_entries - 1
    cdef Py_ssize_t i
    if slice.length < node.n_rows:
        for i in range(node.n_rows):
            destinations[i] = part
    for i in range(slice.length):
        code = code_of(slice.entries[i])
        while bound < last and code_of(bound[0]) < code:
            bound += 1
        part = part_of_missing(split) if code == column.missing_code else position_of(bound[0])
        destinations[position_of(slice.entries[i])] = part


cdef void partition_rows(
    MultiwayPartition* partition, const MultiwaySplit* split, const EncodedColumn* column,
    const ColumnSlice* slice, OpenNode* node, const NodeStats* stats, uint32_t* destinations,
    SortedEntry* scratch,
) noexcept nogil:
    cdef BranchRows* parts = partition.parts
    cdef BranchRows* part
    cdef Py_ssize_t i, n = node.n_rows
    if column.layout == BYTE_CODES:
        assign_parts_by_codes(split, column, node, destinations)
    else:
        assign_parts_presorted(split, column, slice, node, destinations)
    partition.n_parts, partition.n_rows = split.n_branches + 1, n
    memset(parts, 0, partition.n_parts * sizeof(BranchRows))
    for i in range(n):
        part = &parts[destinations[i]]
        partition.moves[i] = make_entry(destinations[i], part.n_rows)
        part.n_rows += 1
        part.weight += weight_at(stats.weights, i)
    for i in range(1, partition.n_parts):
        parts[i].start = parts[i - 1].start + parts[i - 1].n_rows
    for i in range(n):
        (<uint32_t*>scratch)[new_position(partition, i)] = node.rows[i]
    memcpy(node.rows, scratch, n * sizeof(uint32_t))
    if node.weights != NULL:
        for i in range(n):
            (<double*>scratch)[new_position(partition, i)] = node.weights[i]
        memcpy(node.weights, scratch, n * sizeof(double))
    partition.binary.destinations = NULL
    if partition.n_parts == 3 and parts[2].n_rows == 0 and fast_paths.multiway_binary_partition:
        for i in range(n):
            destinations[i] += 2 * position_of(partition.moves[i])
        partition.binary.destinations = destinations
        partition.binary.n_rows[0], partition.binary.n_rows[1] = parts[0].n_rows, parts[1].n_rows


cdef inline Py_ssize_t new_position(
    const MultiwayPartition* partition, Py_ssize_t position
) noexcept nogil:
    cdef SortedEntry move = partition.moves[position]
    return partition.parts[code_of(move)].start + position_of(move)


cdef void partition_column(
    const MultiwayPartition* partition, const ColumnSlice* slices, Py_ssize_t index,
    SortedEntry* scratch, int32_t* cursors,
) noexcept nogil:
    cdef ColumnSlice slice = slices[index], missing = slice
    cdef Py_ssize_t i, start = 0, last = partition.n_parts - 1
    cdef const BranchRows* part
    cdef ColumnSlice[2] halves
    if slice.entries != NULL and partition.binary.destinations != NULL:
        halves[0] = slice
        partition_slice(&partition.binary, &halves[0], &halves[1], scratch)
        for i in range(2):
            if partition.parts[i].slices != NULL:
                partition.parts[i].slices[index] = halves[i]
        return
    if slice.entries != NULL:
        scatter(partition, slice, scratch, cursors)
        missing.entries += cursors[last - 1]
        missing.length -= cursors[last - 1]
    for i in range(last):
        part = &partition.parts[i]
        if part.slices != NULL:
            part.slices[index] = slice
            if partition.is_fractional:
                part.slices[partition.n_slices + index] = missing
        if slice.entries == NULL:
            continue
        if part.slices != NULL:
            part.slices[index].entries += start
            part.slices[index].length = cursors[i] - start
            if not partition.is_fractional:
                set_slice_length(&part.slices[index], cursors[i] - start, part.n_rows)
        start = cursors[i]


cdef inline void scatter(
    const MultiwayPartition* partition, ColumnSlice slice, SortedEntry* scratch, int32_t* cursors
) noexcept nogil:
    """Sort a slice's entries by part, and leave in `cursors` where each part ends."""
    cdef const SortedEntry* moves = partition.moves
    cdef Py_ssize_t i
    cdef int32_t count, start = 0
    cdef SortedEntry move
    for i in range(partition.n_parts):
        cursors[i] = partition.parts[i].n_rows if slice.length == partition.n_rows else 0
    if slice.length < partition.n_rows:
        for i in range(slice.length):
            cursors[code_of(moves[position_of(slice.entries[i])])] += 1
    for i in range(partition.n_parts):
        count, cursors[i] = cursors[i], start
        start += count
    for i in range(slice.length):
        move = moves[position_of(slice.entries[i])]
        start = cursors[code_of(move)]
        cursors[code_of(move)] = start + 1
        scratch[start] = make_entry(code_of(slice.entries[i]), position_of(move))
    memcpy(slice.entries, scratch, slice.length * sizeof(SortedEntry))


cdef bint merge_missing_rows(OpenNode* node, const TargetData* targets) noexcept nogil:
    cdef Py_ssize_t i, old, n_entries = 0, n_rows = node.n_rows + node.missing_rows.n_rows
    cdef ColumnSlice* slices = node.slices
    cdef SharedRowBuffer* row_buffer
    cdef double* weights
    cdef SortedEntry* entries
    cdef uint32_t* rows
    for i in range(2 * node.n_slices):
        n_entries += slices[i].length if slices[i].entries != NULL else 0
    row_buffer = <SharedRowBuffer*>malloc(
        sizeof(SharedRowBuffer) + n_entries * sizeof(SortedEntry) + n_rows * (sizeof(double) + 4)
    )
    if row_buffer == NULL:
        return False
    row_buffer.ref_count = 1
    weights = <double*>(row_buffer + 1)
    entries = <SortedEntry*>(weights + n_rows)
    rows = <uint32_t*>(entries + n_entries)

    for i in range(n_rows):
        old = i if i < node.n_rows else i - node.n_rows + node.missing_rows.offset
        rows[i] = node.rows[old]
        weights[i] = row_weight(targets, rows[i]) if node.weights == NULL else node.weights[old]
    for i in range(node.n_rows, n_rows):
        weights[i] *= node.missing_rows.fraction
    for i in range(node.n_slices):
        if slices[i].entries != NULL:
            n_entries = slices[i].length + slices[node.n_slices + i].length
            merge(slices[i], slices[node.n_slices + i], node.n_rows, entries)
            slices[i].entries = entries
            set_slice_length(&slices[i], n_entries, n_rows)
            entries += n_entries
    row_buffer_release(node.row_buffer)
    node.row_buffer, node.rows, node.weights = row_buffer, rows, weights
    node.n_rows, node.missing_rows.n_rows = n_rows, 0
    node.n_slices = drop_constant(slices, node.n_slices)
    return True


cdef inline void merge(
    ColumnSlice own, ColumnSlice missing, SortedEntry offset, SortedEntry* merged
) noexcept nogil:
    """`offset` is added to the positions of the missing rows."""
    cdef Py_ssize_t i = 0, j = 0
    cdef bint own_first
    while i < own.length and j < missing.length:
        own_first = own.entries[i] < missing.entries[j] + offset
        merged[i + j] = min(own.entries[i], missing.entries[j] + offset)
        i += own_first
        j += not own_first
    memcpy(merged + i + j, own.entries + i, (own.length - i) * sizeof(SortedEntry))
    for i in range(j, missing.length):
        merged[own.length + i] = missing.entries[i] + offset

"""Record nodes as they are grown, and lay the finished tree out as arrays."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, frexp
from libc.stdint cimport int64_t, uint64_t

import numpy as np

from .arena cimport arena_take
from .contest cimport LEFT, RIGHT, UNLEARNT
from .criteria cimport snap
from .matrix cimport FLOAT64, INT64, UINT64, View, double_at, remainder_at
from .table cimport NO_CODE, index_of_code

cnp.import_array()

cdef double[23] POWERS_OF_TEN = [float(10 ** exponent) for exponent in range(23)]


cdef void describe_node(
    Node* node, const Summary* summary, bint classes, Py_ssize_t n_rows, Arena* arena
) noexcept nogil:
    cdef Py_ssize_t i, n = summary.n_values
    cdef double* values = <double*>arena_take(arena, n * (8 + 4 * classes))
    node[0] = Node(summary.weight, summary.impurity, NULL, values, n, n_rows)
    for i in range(n if values != NULL else 0):
        values[i] = summary.values[i]
        if classes:
            (<int32_t*>(values + n))[i] = summary.classes[i]


cdef Test describe_split(const Split* split, const Column* column, Arena* arena) noexcept nogil:
    cdef Test test = Test(INFINITY, NULL, split.feature, 0, split.cut.missing)
    cdef Py_ssize_t i
    if split.categories != NULL:
        test.threshold = NAN
        test.categories = <int32_t*>arena_take(arena, (split.n_categories + 1) * sizeof(int32_t))
        if test.categories != NULL:
            test.categories[0] = split.n_categories
            for i in range(split.n_categories):
                test.categories[i + 1] = <int32_t>double_at(
                    &column.view, index_of_code(column, split.categories[i])
                )
    elif split.cut.high != NO_CODE:
        place_threshold(
            &test, &column.view,
            index_of_code(column, split.cut.low), index_of_code(column, split.cut.high),
        )
    return test


cdef inline void place_threshold(
    Test* test, const View* view, Py_ssize_t low_index, Py_ssize_t high_index
) noexcept nogil:
    """Midway between two values, and always at least the lower and under the higher."""
    cdef double low = double_at(view, low_index) if low_index >= 0 else 0
    cdef double high = double_at(view, high_index) if high_index >= 0 else 0
    cdef double middle = low / 2 + high / 2
    cdef uint64_t word
    cdef View of_word
    if (view.dtype == INT64 or view.dtype == UINT64) and max(-low, high) >= 2.0 ** 52:
        word = word_at(view, low_index)
        word += (word_at(view, high_index) - word) >> 1
        of_word = view[0]
        of_word.data, of_word.gaps = <const char*>&word, NULL
        test.threshold = double_at(&of_word, 0)
        test.remainder = remainder_at(&of_word, 0)
        return
    if view.dtype == FLOAT64 and low <= as_short_decimal(middle) < high:
        middle = as_short_decimal(middle)
    test.threshold = middle if low <= middle < high else low


cdef inline uint64_t word_at(const View* view, Py_ssize_t index) noexcept nogil:
    return (<const uint64_t*>(view.data + index * view.stride))[0] if index >= 0 else 0


cdef inline double as_short_decimal(double value) noexcept nogil:
    """Undo rounding error: between 0.1 and 0.2 the threshold is 0.15, not 0.15000000000000002."""
    cdef int exponent, decimals
    cdef double rounded
    frexp(value, &exponent)
    decimals = 10 - exponent * 3 // 10
    if not 0 <= decimals <= 22:
        return value
    rounded = snap(value * POWERS_OF_TEN[decimals], 3 * 2.0 ** 51) / POWERS_OF_TEN[decimals]
    return rounded if fabs(rounded - value) <= 4e-16 * fabs(value) else value


cdef struct Arrays:
    uint8_t* kind
    int32_t* feature
    double* threshold
    int16_t* threshold_remainder
    int32_t* first_child
    int32_t* n_children
    int32_t* missing_child
    int32_t* n_samples
    double* weight
    double* impurity
    int64_t* category_start
    int32_t* categories
    int64_t* value_start
    int32_t* value_index
    double* value_data
    Py_ssize_t n_nodes


cdef struct Pending:
    const Node* node
    Py_ssize_t index


cdef void* add_array(dict arrays, str name, dtype, Py_ssize_t length) except NULL:
    cdef cnp.ndarray array = np.empty(length, dtype)
    arrays[name] = array
    return array.data


cdef dict flatten(const Node* root, Census census, bint classes):
    cdef dict arrays = {}
    cdef Py_ssize_t n = census.n_nodes
    cdef cnp.ndarray stack = np.empty((census.depth + 2) * sizeof(Pending), np.uint8)
    cdef Arrays out = Arrays(
        <uint8_t*>add_array(arrays, "kind", np.uint8, n),
        <int32_t*>add_array(arrays, "feature", np.int32, n),
        <double*>add_array(arrays, "threshold", np.float64, n),
        <int16_t*>add_array(arrays, "threshold_remainder", np.int16, n),
        <int32_t*>add_array(arrays, "first_child", np.int32, n),
        <int32_t*>add_array(arrays, "n_children", np.int32, n),
        <int32_t*>add_array(arrays, "missing_child", np.int32, n),
        <int32_t*>add_array(arrays, "n_samples", np.int32, n),
        <double*>add_array(arrays, "weight", np.float64, n),
        <double*>add_array(arrays, "impurity", np.float64, n),
        <int64_t*>add_array(arrays, "category_start", np.int64, n + 1),
        <int32_t*>add_array(arrays, "categories", np.int32, census.n_categories),
        <int64_t*>add_array(arrays, "value_start", np.int64, n + 1),
        <int32_t*>add_array(arrays, "value_index", np.int32, census.n_values),
        <double*>add_array(arrays, "value_data", np.float64, census.n_values),
        0,
    )
    with nogil:
        write_tree(&out, root, classes, <Pending*>stack.data)
    return arrays


cdef void write_tree(Arrays* out, const Node* root, bint classes, Pending* stack) noexcept nogil:
    """Number siblings together, depth first, so that a path down the tree stays close in memory."""
    cdef Py_ssize_t side, height = 1
    cdef Pending parent
    out.category_start[0] = out.value_start[0] = 0
    stack[0] = Pending(root, write_node(out, root, classes))
    while height:
        height -= 1
        parent = stack[height]
        if parent.node.fork == NULL:
            continue
        out.first_child[parent.index] = out.n_nodes
        for side in range(2):
            stack[height + 1 - side].node = &parent.node.fork.children[side]
            stack[height + 1 - side].index = write_node(
                out, &parent.node.fork.children[side], classes
            )
        height += 2


cdef inline Py_ssize_t write_node(Arrays* out, const Node* node, bint classes) noexcept nogil:
    cdef Py_ssize_t i, start, n_categories = 0, index = out.n_nodes
    cdef const Fork* fork = node.fork
    cdef Test test = Test(NAN, NULL, -1, 0, LEFT) if fork == NULL else fork.test
    out.n_nodes += 1
    out.kind[index] = LEAF if fork == NULL else THRESHOLD if test.categories == NULL else CATEGORY_SET
    out.feature[index] = test.feature
    out.threshold[index] = test.threshold
    out.threshold_remainder[index] = test.remainder
    out.first_child[index] = -1
    out.n_children[index] = 0 if fork == NULL else 2
    if test.missing == UNLEARNT:
        test.missing = LEFT if fork.children[0].weight > fork.children[1].weight else RIGHT
    out.missing_child[index] = test.missing
    out.n_samples[index] = node.n_rows
    out.weight[index] = node.weight
    out.impurity[index] = node.impurity

    start = out.category_start[index]
    if test.categories != NULL:
        n_categories = test.categories[0]
    for i in range(n_categories):
        out.categories[start + i] = test.categories[i + 1]
    out.category_start[index + 1] = start + n_categories

    start = out.value_start[index]
    for i in range(node.n_values):
        out.value_data[start + i] = node.values[i]
        out.value_index[start + i] = (<int32_t*>(node.values + node.n_values))[i] if classes else i
    out.value_start[index + 1] = start + node.n_values
    return index

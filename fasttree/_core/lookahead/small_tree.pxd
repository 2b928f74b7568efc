# A small binary tree that is being searched: an array of nodes, which is cheap to copy and edit.
#
# - A tree may be a subtree of another. Its root is node 0, and depths and ranges of rows are those
#   of the whole tree.
# - Siblings are adjacent, and follow their parent. `nodes` has capacity for two whole trees.
# - Losses are integers, out of MAX_SCORE for the root of the whole tree. Their sums are exact, and
#   trees that differ only by floating-point noise tie.
# - A split's categories are borrowed from the search that found it.
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from ..split.best_split cimport Split


cdef struct SearchNode:
    Split split  # of a leaf: the one that greedy growth would make, unless its score is negative
    double gain_factor  # under 1 for a high-cardinality feature; see split/categorical_penalty.pxd
    double loss  # as a leaf
    int32_t start, n_rows
    int32_t depth
    int32_t left  # 0 in a leaf
    bint is_searched  # `split` is the splitter's choice for these rows
    bint is_final  # and no other split leaves less loss in two leaves


cdef struct SmallTree:
    SearchNode* nodes
    Py_ssize_t n_nodes
    uint32_t* rows  # leaf by leaf


cdef inline SearchNode make_leaf(int32_t start, int32_t n_rows, int32_t depth) noexcept nogil:
    cdef SearchNode leaf
    memset(&leaf, 0, sizeof(SearchNode))
    leaf.start, leaf.n_rows, leaf.depth, leaf.split.score = start, n_rows, depth, -1
    return leaf


cdef inline Py_ssize_t count_leaves(const SmallTree* tree) noexcept nogil:
    return (tree.n_nodes + 1) // 2


cdef inline bint has_two_leaves(const SmallTree* tree, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t left = tree.nodes[index].left
    return left != 0 and tree.nodes[left].left == 0 and tree.nodes[left + 1].left == 0


cdef inline double split_gain(const SmallTree* tree, Py_ssize_t index) noexcept nogil:
    cdef const SearchNode* node = &tree.nodes[index]
    cdef const SearchNode* children = tree.nodes + node.left
    return <long long>(node.gain_factor * (node.loss - children[0].loss - children[1].loss))


cdef inline double total_gain(const SmallTree* tree) noexcept nogil:
    """What the search maximises."""
    cdef double gain = 0
    cdef Py_ssize_t i
    for i in range(tree.n_nodes):
        if tree.nodes[i].left:
            gain += split_gain(tree, i)
    return gain


cdef inline void copy_subtree(
    SmallTree* copy, const SmallTree* tree, Py_ssize_t index
) noexcept nogil:
    """Copy the nodes that can be reached from one, breadth first. The rows are not copied."""
    cdef Py_ssize_t left, i = 0
    copy.nodes[0], copy.n_nodes = tree.nodes[index], 1
    while i < copy.n_nodes:
        left = copy.nodes[i].left
        if left:
            memcpy(copy.nodes + copy.n_nodes, tree.nodes + left, 2 * sizeof(SearchNode))
            copy.nodes[i].left = copy.n_nodes
            copy.n_nodes += 2
        i += 1


cdef inline void copy_rows(SmallTree* copy, const SmallTree* tree, Py_ssize_t index) noexcept nogil:
    cdef const SearchNode* node = &tree.nodes[index]
    memcpy(copy.rows + node.start, tree.rows + node.start, node.n_rows * sizeof(uint32_t))


cdef inline void start_from(
    SmallTree* trial, const SmallTree* tree, Py_ssize_t index
) noexcept nogil:
    """Make `trial` one leaf, with the rows of a node of the tree."""
    cdef const SearchNode* node = &tree.nodes[index]
    trial.nodes[0], trial.n_nodes = make_leaf(node.start, node.n_rows, node.depth), 1
    trial.nodes[0].loss = node.loss
    copy_rows(trial, tree, index)


cdef inline void renumber(SmallTree* tree, SmallTree* scratch) noexcept nogil:
    """Put the nodes in breadth-first order, without those that an edit has cut off."""
    copy_subtree(scratch, tree, 0)
    copy_subtree(tree, scratch, 0)


cdef inline void replace_subtree(
    SmallTree* tree, Py_ssize_t index, const SmallTree* subtree, SmallTree* scratch
) noexcept nogil:
    """In a breadth-first tree, the nodes up to `index` keep their numbers."""
    cdef SearchNode* appended = tree.nodes + tree.n_nodes
    cdef Py_ssize_t i
    for i in range(subtree.n_nodes):
        appended[i] = subtree.nodes[i]
        if appended[i].left:
            appended[i].left += tree.n_nodes
    tree.nodes[index] = appended[0]
    copy_rows(tree, subtree, 0)
    renumber(tree, scratch)


cdef inline void swap_children(SmallTree* tree, Py_ssize_t index) noexcept nogil:
    """The rows must then be partitioned again."""
    cdef SearchNode* children = tree.nodes + tree.nodes[index].left
    children[0], children[1] = children[1], children[0]


cdef inline Py_ssize_t find_weakest_split(const SmallTree* tree) noexcept nogil:
    """Of those with two leaves. The tree must have a split."""
    cdef Py_ssize_t i, weakest = -1
    for i in range(tree.n_nodes):
        if has_two_leaves(tree, i) and (
            weakest < 0 or split_gain(tree, i) <= split_gain(tree, weakest)
        ):
            weakest = i
    return weakest


cdef inline void prune(
    SmallTree* tree, Py_ssize_t max_leaves, double min_gain, SmallTree* scratch
) noexcept nogil:
    """Undo the weakest splits, until few enough are left and the last ones gain enough."""
    cdef Py_ssize_t weakest
    while tree.n_nodes > 1:
        weakest = find_weakest_split(tree)
        if count_leaves(tree) <= max_leaves and split_gain(tree, weakest) >= min_gain:
            return
        tree.nodes[weakest].left = 0
        renumber(tree, scratch)

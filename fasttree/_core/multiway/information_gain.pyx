"""Information gain and split information of a split with one branch per value or interval."""

from libc.string cimport memmove

from ..base.radix_sort cimport make_entry, position_of
from ..data.encoded_table cimport NO_CODE
from ..grow.node_builder cimport CATEGORIES
from ..split.node_stats cimport SCALAR, weight_at
from ..split.scan_items cimport count_below, count_known, entries_to_bins


cdef inline void add_class_weights(
    const NodeStats* stats, const Bin* bin, double* class_weights
) noexcept nogil:
    cdef Py_ssize_t i, position
    if bin.sums == NULL:
        for i in range(bin.n_rows):
            position = position_of(bin.entries[i])
            class_weights[stats.class_index[position]] += weight_at(stats.weights, position)
    elif stats.kind == SCALAR:
        class_weights[0] += bin.sums[0] - bin.sums[1]
        class_weights[1] += bin.sums[1]
    else:
        for i in range(stats.n_sums):
            class_weights[i] += bin.sums[i]


cdef inline void add_class(
    BranchStats* branch, const NodeStats* stats, double* weight
) noexcept nogil:
    """Count one class's weight, and reset it to zero."""
    branch.weight += weight[0]
    branch.entropy -= xlogx(stats, weight[0])
    branch.majority_weight = max(branch.majority_weight, weight[0])
    weight[0] = 0


cdef BranchStats compute_branch_stats(
    const SplitSearch* search, const Bin* bins, Py_ssize_t n, Py_ssize_t label
) noexcept nogil:
    cdef const NodeStats* stats = search.stats
    cdef double* class_weights = scan_context(search).class_weights
    cdef Py_ssize_t i, n_classes = stats.summary.n_values
    cdef BranchStats branch
    for i in range(n):
        add_class_weights(stats, &bins[i], class_weights)
    branch = BranchStats(0, 0, 0, class_weights[label])
    if n == 1 and bins.sums == NULL and bins.n_rows < n_classes:
        for i in range(bins.n_rows):
            label = stats.class_index[position_of(bins.entries[i])]
            add_class(&branch, stats, &class_weights[label])
    else:
        for i in range(n_classes):
            add_class(&branch, stats, &class_weights[i])
    branch.entropy += xlogx(stats, branch.weight)
    return branch


cdef Py_ssize_t make_bins(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    cdef const NodeStats* stats = search.stats
    cdef ScanContext* context = scan_context(search)
    cdef Bin all_entries = Bin(0, n, NULL, entries)
    cdef Py_ssize_t label, position, n_bins = entries_to_bins(entries, n, context.bins)
    if n == stats.n_rows:
        return n_bins
    add_class_weights(stats, &all_entries, context.class_weights)
    if stats.kind == SCALAR:
        context.common[0] = stats.weight - context.class_weights[0] - context.class_weights[1]
        context.common[1] = stats.totals[0] - context.class_weights[1]
    else:
        for label in range(stats.n_sums):
            context.common[label] = stats.totals[label] - context.class_weights[label]
    for label in range(stats.summary.n_values):
        context.class_weights[label] = 0
    position = count_below(context.bins, n_bins, column.common_code)
    memmove(context.bins + position + 1, context.bins + position, (n_bins - position) * sizeof(Bin))
    context.bins[position] = Bin(column.common_code, stats.n_rows - n, context.common, NULL)
    return n_bins + 1


cdef void scan_entries_as_bins(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    cdef ScanContext* context = scan_context(search)
    context.callbacks.on_bins(search, column, context.bins, make_bins(search, column, entries, n))


cdef void evaluate_branches(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n,
    const uint32_t* bounds,
) noexcept nogil:
    cdef const NodeStats* stats = search.stats
    cdef const ScanContext* context = scan_context(search)
    cdef Py_ssize_t n_known = count_known(bins, n, column), first = 0, size = 1
    cdef Py_ssize_t n_heavy = 0, n_light = 0
    cdef double min_weight = (context.min_weight - TOLERANCE) * stats.weight_scale
    cdef double gain, split_information = xlogx(stats, stats.weight), known = 0, correct = 0
    cdef BranchStats branch
    if n_known < 2:
        return
    gain = stats.total_impurity
    if n_known < n:
        branch = compute_branch_stats(search, bins, n_known, 0)
        gain = branch.entropy
        split_information -= xlogx(stats, stats.weight - branch.weight)
    while first < n_known:
        if bounds != NULL:
            while bounds[0] < bins[first].code:
                bounds += 1
            size = count_below(bins + first, n_known - first, bounds[0] + 1)
        branch = compute_branch_stats(search, bins + first, size, 0)
        gain -= branch.entropy
        split_information -= xlogx(stats, branch.weight)
        n_heavy += branch.weight >= min_weight
        n_light += branch.weight < min_weight
        known += branch.weight
        correct += branch.majority_weight
        first += size
    if n_heavy >= 2 and not (n_light and context.limits_every_branch):
        feature_gain(search).gain = max(in_bits(search, gain), 0.0)
        feature_gain(search).split_information = in_bits(search, split_information)
        feature_gain(search).error = 1 - correct / known


cdef void scan_categories(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    cdef MultiwaySplit* split = scan_context(search).request.split
    cdef Py_ssize_t i
    if split == NULL:
        evaluate_branches(search, column, bins, n, NULL)
        return
    split.kind = CATEGORIES
    split.n_branches = split.n_entries = count_known(bins, n, column)
    for i in range(split.n_entries):
        split.entries[i] = make_entry(bins[i].code, i)


cdef ScanCallbacks presence_callbacks() noexcept:
    return ScanCallbacks(dispatch_entries, dispatch_bins, dispatch_bins)


cdef void dispatch_entries(
    SplitSearch* search, const EncodedColumn* column, const SortedEntry* entries, Py_ssize_t n
) noexcept nogil:
    cdef ScanContext* context = scan_context(search)
    if context.is_presence_only[search.feature]:
        dispatch_bins(search, column, context.bins, make_bins(search, column, entries, n))
    else:
        context.callbacks.on_entries(search, column, entries, n)


cdef void dispatch_bins(
    SplitSearch* search, const EncodedColumn* column, const Bin* bins, Py_ssize_t n
) noexcept nogil:
    cdef ScanContext* context = scan_context(search)
    cdef EncodedColumn all_known
    if context.is_presence_only[search.feature]:
        all_known = column[0]
        all_known.missing_code = NO_CODE
        evaluate_branches(search, &all_known, bins, n, NULL)
    elif column.view.categorical:
        context.callbacks.on_categories(search, column, bins, n)
    else:
        context.callbacks.on_bins(search, column, bins, n)

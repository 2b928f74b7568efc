# A switch for each fast path: code that exists only for speed, beside a simpler path.
#
# - A fast path gives the same bits as the path that it bypasses, and a test turns it off to check.
# - A switch is read once for a fit, a node or a call, and never changes during one.

cdef struct FastPaths:
    # Exact split finding and growth
    bint packed_sums
    bint small_subtrees
    bint local_copies
    bint simd_class_counts
    bint random_split_columns
    bint block_skipping
    bint bounded_scan
    bint exact_histogram
    bint integer_histogram
    bint integer_histogram_scan
    bint few_code_scan
    bint category_histogram
    bint sparse_column_bound
    bint constant_feature_filter
    bint workspace_reuse
    bint sparse_gather
    bint multiway_binary_partition
    bint prune_binary_split
    # Prediction
    bint packed_engine
    bint sparse_engine
    bint binned_engine
    bint bitvector_engine
    bint packed_by_row
    bint predict_in_place
    bint predict_prefetch
    bint category_bitsets
    bint single_tree_classes
    bint early_majority
    bint shap_large_blocks
    # Sorting, encoding and binning
    bint rank_sort
    bint small_hash
    bint presort_from_ids
    bint column_copies
    bint batched_bin_search
    bint coverage_hash
    # Boosting
    bint feature_packing
    bint sparse_groups
    bint histogram_subtraction
    bint fused_histogram_scan
    bint numeric_side_table
    bint leaf_batches
    bint row_blocks
    # Recall Tree
    bint direct_weight_rows


cdef FastPaths fast_paths

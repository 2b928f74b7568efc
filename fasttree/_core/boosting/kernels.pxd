# The SIMD kernels of gradient boosting. See `base/cpu_dispatch.pyx`.
from libc.stdint cimport int32_t, uint32_t

from ..base.fast_math cimport softmax_rows
from ..base.partition_8 cimport Permutations
from .binned_data cimport BinnedFeature, FeatureGroup
from .cox_kernels cimport compute_hazards, weigh_risks
from .histogram cimport (
    PackedGradHess, add_histogram, build_histogram, finish_histogram, subtract_histogram,
)
from .lambda_pairs cimport RankedBlock, add_pair_lambdas
from .losses cimport GradHess, GradientSums, LossContext, compute_gradients, sum_predictions
from .row_partition cimport (
    NodeRows, QuantizationScale, Shard, SplitSides, Subsampler, partition_node, sample_and_quantize,
)
from .split_gain cimport Regularization, find_best_threshold
from .vector_rows cimport add_by_slot, sketch_block, sum_by_slot


cdef struct BoostingKernels:
    void (*compute_gradients)(
        const LossContext*, Py_ssize_t, Py_ssize_t, double*, GradientSums*
    ) noexcept nogil
    double (*sum_predictions)(const LossContext*, Py_ssize_t, Py_ssize_t) noexcept nogil
    NodeRows (*sample_and_quantize)(
        Shard*, GradHess*, Subsampler, QuantizationScale, const Permutations*
    ) noexcept nogil
    void (*partition_node)(Shard*, NodeRows, const SplitSides*, NodeRows*, NodeRows*) noexcept nogil
    void (*build_histogram)(
        const FeatureGroup*, const uint32_t*, Py_ssize_t, const PackedGradHess*, PackedGradHess*
    ) noexcept nogil
    void (*finish_histogram)(
        const FeatureGroup*, const BinnedFeature*, PackedGradHess*, PackedGradHess, PackedGradHess*
    ) noexcept nogil
    void (*add_histogram)(PackedGradHess*, const PackedGradHess*, Py_ssize_t) noexcept nogil
    void (*subtract_histogram)(PackedGradHess*, const PackedGradHess*, Py_ssize_t) noexcept nogil
    Py_ssize_t (*find_best_threshold)(
        const Regularization*, const PackedGradHess*, Py_ssize_t, PackedGradHess, PackedGradHess,
        double, double,
    ) noexcept nogil
    void (*softmax_rows)(double*, Py_ssize_t, Py_ssize_t) noexcept nogil
    GradientSums (*sketch_block)(
        const LossContext*, const float*, Py_ssize_t, GradHess*
    ) noexcept nogil
    void (*sum_by_slot)(
        const GradHess*, QuantizationScale, const int32_t*, Py_ssize_t, PackedGradHess*
    ) noexcept nogil
    void (*add_by_slot)(const double*, const int32_t*, Py_ssize_t, double*) noexcept nogil
    double (*add_pair_lambdas)(RankedBlock*, Py_ssize_t, Py_ssize_t, float) noexcept nogil
    void (*weigh_risks)(double*, const float*, Py_ssize_t) noexcept nogil
    void (*compute_hazards)(double*, const float*, double*, Py_ssize_t) noexcept nogil


cdef BoostingKernels kernels


cdef inline void install_kernels(void* table) noexcept:
    (<BoostingKernels*>table)[0] = BoostingKernels(
        compute_gradients, sum_predictions, sample_and_quantize, partition_node, build_histogram,
        finish_histogram, add_histogram, subtract_histogram, find_best_threshold, softmax_rows,
        sketch_block, sum_by_slot, add_by_slot, add_pair_lambdas, weigh_risks, compute_hazards,
    )

# Batch prediction, as the C API calls it: on the calling thread, and without the GIL.
from .compiled_model cimport CompiledTrees, Engine
from .input cimport InputRows


cdef enum PredictionKind:  # what is written for each row
    LEAVES  # a Py_ssize_t for each tree
    CLASSES  # one Py_ssize_t
    VALUES  # `n_values` doubles


# `engine` is one that `choose_engine` has returned for this model. False if memory ran out.
cdef bint predict_rows(
    const CompiledTrees* model, Engine engine, const InputRows* rows, PredictionKind kind, void* out
) noexcept nogil

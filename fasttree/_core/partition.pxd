# Forwards to the grow package, for multiway/partition.
from .grow.partition cimport BinaryPartition, partition_slice

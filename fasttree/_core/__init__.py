"""The compiled kernels. They trust their input: the data layer and ``Tree`` check it."""

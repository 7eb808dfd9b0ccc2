"""CPU kernels in numba. Each has a torch twin in the module that calls it."""

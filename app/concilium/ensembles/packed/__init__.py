"""Fitted members as flat arrays, scored by compiled kernels. Needs only numpy and numba."""

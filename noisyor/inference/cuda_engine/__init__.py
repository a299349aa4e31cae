"""CUDA C++ kernels, in which one block of threads works on one document at a time."""

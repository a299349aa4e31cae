"""The CPU engine: threaded kernels that visit only the part of the network a row can use."""

"""How work is run: compiled kernels, threads and clusters, partitions, and safe writing."""

"""How work runs: the kernels, threads, memory, progress, clusters and checkpoints."""

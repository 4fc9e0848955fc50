"""How work runs: the instruction set, threads, memory and progress."""

"""The machine: its files, child processes, threads, cores, memory and BLAS."""

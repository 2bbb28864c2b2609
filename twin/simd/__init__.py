"""The small language that kernels are written in: one source for one run or many."""

"""Benchmarks of over-inference in assistant memory, and of the guard. Used through `miragebench`."""

"""Runs the real Sayso between the simulators. The tests and the benchmarks share it."""

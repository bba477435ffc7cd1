"""Benchmarks. They run the real Sayso between the simulators in tests/sim."""

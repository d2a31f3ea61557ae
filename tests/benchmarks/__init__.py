"""Measurements, run as `python -m tests.benchmarks.NAME`. docs/performance.md has the present figures."""

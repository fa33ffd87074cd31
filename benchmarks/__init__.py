"""Measurements of quality and speed, beside peers. See docs/benchmarks.md."""

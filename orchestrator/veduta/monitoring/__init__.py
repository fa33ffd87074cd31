"""Run history, status and metrics."""

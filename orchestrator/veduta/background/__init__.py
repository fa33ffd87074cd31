"""Runs that the scheduler or the web service starts, each in a process of its own."""

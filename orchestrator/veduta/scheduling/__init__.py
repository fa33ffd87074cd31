"""Runs on a timetable."""

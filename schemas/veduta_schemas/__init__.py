"""Records that Veduta stores, sends and returns."""

DESCRIBE_FIELDS = True
"""Whether records take their fields' descriptions from docstrings, which only JSON Schemas need.

pydantic parses each record's source for that, which is a fifth of a short command's time. A program
that makes no schema may clear this before it imports a record.
"""

"""Lexical search: matching words against the names, folders, tags and notes of items."""

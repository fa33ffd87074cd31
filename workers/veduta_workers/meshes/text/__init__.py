"""Lexical search: matching words against models' names, folders, tags and notes."""

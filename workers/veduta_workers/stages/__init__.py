"""Stages: they read a task's inputs, call the algorithms and return what is to be stored.

The stage named `meshes.describe` is `DESCRIBE` in the module `meshes` of this package.
"""

"""Image encoders: pictures, and words where the model has a text tower, as vectors in one space.

To add one, subclass `base.Encoder` in a new module and list an instance in `registry.py`.
"""

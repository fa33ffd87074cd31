"""The arrays that a snapshot holds for all its models."""

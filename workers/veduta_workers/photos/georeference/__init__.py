"""A site's coordinate frame and its place on Earth."""

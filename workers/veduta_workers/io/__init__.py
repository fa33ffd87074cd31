"""Reading users' files: bytes from a source, then meshes, images and text."""

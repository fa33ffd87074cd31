"""Generated meshes and photos for trying Veduta without data of one's own."""

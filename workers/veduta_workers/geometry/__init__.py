"""Triangle meshes and viewpoints as arrays."""

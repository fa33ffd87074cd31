"""The user's own data: stable ids, tags, names and exclusions, and their export."""

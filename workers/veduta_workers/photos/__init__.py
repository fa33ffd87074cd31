"""From unsorted photos to sites, camera poses and hierarchies."""

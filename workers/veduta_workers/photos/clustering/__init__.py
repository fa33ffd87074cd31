"""The constrained hierarchy of a site's cameras (Yoon and Graf 2009)."""

"""Records that Veduta stores, sends and returns."""

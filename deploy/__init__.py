"""Ways to run Veduta as a service."""

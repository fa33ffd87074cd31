"""The API's routes. A request names things by id, and never makes the server look at a path."""

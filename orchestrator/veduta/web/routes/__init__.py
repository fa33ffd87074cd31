"""The API's routes. A request names things by id, and can never make the server open a path."""

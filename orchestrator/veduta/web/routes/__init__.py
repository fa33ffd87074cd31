"""The API's routes. A request names things by id. Only an editor names paths, under the roots."""

"""A reader for each mesh format, and the parsing code that the readers share."""

"""Zip, 7z, rar and tar files, read as folders."""

"""Copying finished runs to a folder or an object store."""

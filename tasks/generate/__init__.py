"""Generating collections, from documents and from a use case."""

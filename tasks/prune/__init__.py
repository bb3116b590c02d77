"""Freeing old runs and answers."""

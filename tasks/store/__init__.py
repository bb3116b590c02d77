"""The workspace on disk: collections, runs and stored answers."""

"""From a user's file to a stored collection."""

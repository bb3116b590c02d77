"""Putting answers before people, and making tests of what they say."""

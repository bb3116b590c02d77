"""Prompts for a described system."""

"""The HTML report. rendering.py lists its sections."""

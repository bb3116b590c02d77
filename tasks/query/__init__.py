"""From cases to responses."""

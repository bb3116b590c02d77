"""From metrics to what people read."""

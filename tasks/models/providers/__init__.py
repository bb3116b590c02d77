"""One small adapter for each kind of thing that answers."""

"""Public benchmarks, and the starter collections that come with the package."""

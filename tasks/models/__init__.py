"""Talking to models: providers, the dispatcher, limits, retries and embeddings."""

"""Test language models, and the applications built on them."""

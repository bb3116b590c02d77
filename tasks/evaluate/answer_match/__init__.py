"""Whether a free-form answer is right, with no key and no large model."""

"""Working out which key holds which field, from the keys' names and from their values."""

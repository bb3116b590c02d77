"""File formats. A reader yields each row of a file, or the reason why it is no row."""

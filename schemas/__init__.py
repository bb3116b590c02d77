"""The shapes of tables and of the files that users write. Nothing here does I/O."""

"""The verbs of the command line, as functions. `evalmill` itself offers them."""

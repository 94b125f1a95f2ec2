"""The generator: futures for every vehicle of a history, at a requested risk (paper sections 4.2 and 4.3)."""

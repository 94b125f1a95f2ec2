"""Recordings to clips: one reader per format, all giving the same tracks, which one rule cuts into clips."""

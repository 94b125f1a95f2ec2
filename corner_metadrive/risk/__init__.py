"""Risk measures, encounter types and scores."""

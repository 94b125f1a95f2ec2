"""Libraries: models and held-out histories, fitted on one set of recordings."""

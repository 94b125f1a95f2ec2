"""Risk measures, encounter types and scores."""

from corner_metadrive.risk import pet_risk, ttc_risk  # noqa: F401  (each registers itself)

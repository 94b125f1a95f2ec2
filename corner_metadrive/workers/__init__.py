"""Making a run: supervised processes that generate scenarios and drive the planner through them."""

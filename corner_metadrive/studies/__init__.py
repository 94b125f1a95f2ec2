"""Questions about one planner: sweeps, searches, estimates and replays."""

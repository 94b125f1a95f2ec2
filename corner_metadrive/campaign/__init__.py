"""Sweeps, runs, suites, comparison and search."""

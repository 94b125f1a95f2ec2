"""Scenarios that somebody designed: families with a few physical parameters, and users' own tracks."""

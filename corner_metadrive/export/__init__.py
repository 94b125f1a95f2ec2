"""A run's scenarios for other simulators, and its episode table for spreadsheets."""

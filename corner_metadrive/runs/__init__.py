"""A run on disk: its episode table and summary, its folder, and the journal of one in the making."""

"""The `corner` command."""

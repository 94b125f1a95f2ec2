"""How planners are named, loaded and driven, and the built-in one."""

"""Where the scenarios of an env come from: a library, or a frozen set."""

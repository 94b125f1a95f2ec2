"""The release gate: suites, their metrics and checks, and the verdict."""

"""The paper's baselines, and its Tables 1 to 6 measured for a library. Run `python -m benchmarks.quality --help`."""

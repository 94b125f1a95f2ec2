"""`corner fit` on as much data as the whole of highD."""

import tempfile
from pathlib import Path

from .reading import RECORDINGS, ROWS, multiply, write_recording
from .rows import Row
from .sweeps import cost


def rows(stock: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        multiply(write_recording(Path(folder)).parent)
        name, fit = f"corner fit, {RECORDINGS} recordings of {ROWS:,} rows", cost(f"fit {folder}")
    return [Row(name, fit.seconds, "s", None, 1800.0), Row(name, fit.gigabytes, "GB", None, 4.0)]

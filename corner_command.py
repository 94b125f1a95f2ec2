"""The entry point of `corner`. It stands outside the package, whose import takes long enough to be interrupted."""

import gc
import os
import signal
import sys
from types import FrameType
from typing import Any

INTERRUPTED = 128 + signal.SIGINT
YOUNG_OBJECTS = 100_000  # between garbage collections: Python's 700 would have the imports do hundreds


def main() -> None:
    """Ctrl-C ends the command quietly at any moment, whatever error a half-finished import makes of it."""
    interrupted = False

    def on_interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def on_unraisable(report: Any) -> None:
        if interrupted:  # it landed in a finalizer or a callback, where Python would print it and carry on
            os._exit(INTERRUPTED)
        sys.__unraisablehook__(report)

    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
            signal.signal(signal.SIGINT, on_interrupt)
        sys.unraisablehook = on_unraisable
        gc.set_threshold(YOUNG_OBJECTS)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # more would spin on the cores that the workers need
        from corner_metadrive.cli.app import main as run

        run()
    except BaseException:
        if not interrupted:
            raise
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()  # or leaving would go through every module's objects, several times

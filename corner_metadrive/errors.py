"""The one error that users are meant to read, and making others' messages safe to show."""

import re

UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class InputError(ValueError):
    """Bad input. The message names the cause and says what to do; the command line prints it and exits with 2."""


def printable(text: str) -> str:
    """A planner's error may hold terminal codes, which XML forbids and a terminal would obey."""
    return UNPRINTABLE.sub("\ufffd", text)

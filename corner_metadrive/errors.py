"""The one error that users are meant to read."""


class InputError(ValueError):
    """Bad input. The message names the cause and says what to do; the command line prints it and exits with 2."""

"""Gathers the commands, and turns bad input into one message and exit code 2."""

import pkgutil
import sys
from contextlib import suppress
from importlib import import_module

import typer

from corner_metadrive.cli import commands
from corner_metadrive.cli.verdicts import withdraw
from corner_metadrive.errors import InputError, printable

BAD_INPUT = 2


def build() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help="Test a driving planner on highway corner cases, requested by risk percentile.")(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        app.command()(getattr(import_module(f"{commands.__name__}.{module.name}"), module.name))
    return app


def main(arguments: list[str] | None = None) -> None:
    app, arguments = build(), sys.argv[1:] if arguments is None else arguments
    try:
        # Beforehand, so that no earlier pass outlives a usage error, a crash or a kill.
        withdraw(app, arguments, "The latest command did not finish. Its output says why.")
        app(arguments, prog_name="corner")
    except (InputError, OSError) as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        with suppress(OSError):
            withdraw(app, arguments, str(error))
        sys.exit(BAD_INPUT)

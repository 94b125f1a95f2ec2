"""Gathers the commands, and turns bad input into one message and exit code 2."""

import sys
from contextlib import suppress
from typing import Any

import typer

from corner_metadrive.cli import gate, libraries, outputs, studies
from corner_metadrive.cli.gate import withdraw
from corner_metadrive.errors import InputError, printable
from corner_metadrive.progress import never_silent

BAD_INPUT = 2
COMMANDS: list[Any] = [gate.test, gate.compare, studies.sweep, studies.search, studies.estimate, studies.replay]
COMMANDS += [outputs.report, outputs.render, outputs.export, libraries.fit, libraries.inspect, libraries.evaluate]


def build() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(help="Test a driving planner on highway corner cases, requested by risk percentile or by rarity.")(
        lambda: None
    )
    for command in COMMANDS:
        app.command()(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    app, arguments = build(), sys.argv[1:] if arguments is None else arguments
    try:
        # Beforehand, so that no earlier pass outlives a usage error, a crash or a kill.
        withdraw(app, arguments, "The latest command did not finish. Its output says why.")
        with never_silent("corner"):
            app(arguments, prog_name="corner")
    except (InputError, OSError) as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        with suppress(OSError):
            withdraw(app, arguments, str(error))
        sys.exit(BAD_INPUT)

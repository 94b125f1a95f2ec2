from corner_metadrive.cli.options import RunFolder


def report(run: RunFolder) -> None:
    """Write RUN/report.html: the verdict, tables, charts and the worst episodes to play."""
    from corner_metadrive.report.page import write_report
    from corner_metadrive.runs.run import Run

    print(write_report(Run.open(run)))

import shlex
from typing import Annotated, Any

from typer import Option

from corner_metadrive.cli.options import RUN_OPTIONS, Draws, Encounter, Histories, Planner, Risk, takes

FAILURE_HELP = (
    "fault (an avoidable at-fault collision, or leaving the road), collision, rear_collision, at_fault, avoidable, "
    "off_road, hard_brake or pet_under_1s."
)


@takes(*RUN_OPTIONS)
def search(
    planner: Planner = "idm-mobil",
    failure: Annotated[str, Option(metavar="EVENT", help=FAILURE_HELP)] = "fault",
    risk: Risk = None,
    encounter: Encounter = None,
    histories: Histories = None,
    draws: Draws = 3,
    **options: Any,
) -> None:
    """Find each history's lowest p at which a planner fails, and save those scenarios as a suite."""
    from corner_metadrive.studies.search import RANKING, search

    found = search(
        planner, failure=failure, risk=risk, encounter=encounter, histories=histories, draws=draws, **options
    )
    print(found)
    if found.suite:
        print(f"Test a fix:       corner test {shlex.quote(str(found.suite))} --planner P")
        print(f"Whole ranking:    {found.suite / RANKING}")

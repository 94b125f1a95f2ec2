from typing import Any

from corner_metadrive.cli.options import RUN_OPTIONS, Draws, Histories, Planner, takes


@takes(*RUN_OPTIONS)
def estimate(planner: Planner = "idm-mobil", histories: Histories = None, draws: Draws = 1, **options: Any) -> None:
    """Estimate how often events would happen in natural traffic.

    Drives seven strata of p in each of 500 histories, and checks the result against all the held-out recorded futures.
    """
    from corner_metadrive.studies.estimate import RATES, estimate

    found = estimate(planner, histories=histories, draws=draws, **options)
    print(f"{found}\n\nRates: {found.run.path / RATES}")

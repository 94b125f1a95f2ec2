"""After an install, a worker that waits for its scenarios compiles meanwhile what driving them will need."""

from contextlib import suppress

from corner_metadrive.compiled import is_kept
from corner_metadrive.numerics import default_float_errors
from corner_metadrive.options import RunOptions
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.rollout import roll_out
from corner_metadrive.sim.rules import advance


@default_float_errors
def rehearse(options: RunOptions) -> None:
    """Drive into a standing vehicle, without the planner: a crash calls on nearly every kernel."""
    with suppress(OSError):
        if not is_kept(advance):
            from corner_metadrive.designed.grids import design

            crash = design("standing_vehicle", speed_kmh=50, time_gap=2)
            episodes = Episodes(crash, traffic=options.traffic, drive_on=options.drive_on, sensors=options.sensors)
            roll_out(episodes, lambda _: [[0.0, 0.0]])

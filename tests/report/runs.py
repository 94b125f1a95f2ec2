"""Small stored runs, made once for the tests of videos and reports."""

import shutil
from functools import cache

from corner_metadrive.runs.run import Run
from corner_metadrive.scene import Source
from corner_metadrive.studies.sweep import run_scenarios
from tests.scenes import Car, scenario

MARKUP = "</script><img src=x onerror=alert(1)> & {{ 7 * 7 }}"
NOTICES = (Source("hand-built", "No credit is due.", simulated=True, redistributable=True).notice, MARKUP)
HISTORIES, REQUESTS = 10, (None, 0.1, 0.9)
BROKEN = 9  # the history that `Coasts` raises in


class Coasts:
    def reset(self, history):
        self.history = history.id

    def act(self, obs):
        if self.history == BROKEN:
            raise ValueError(MARKUP)
        return -5.0 * (self.history == 0 and 2 <= obs["time"] < 2.4), 0.0


def scenarios():
    """At p = 0.9 the leader brakes in the odd histories, so that coasting hits it; the follower closes in the even."""
    return [
        scenario(
            Car(),
            Car(x=40 + index, acceleration=-3.0 * (p == 0.9 and index % 2)),
            Car(x=-60, acceleration=1.5 * (p == 0.9 and not index % 2)),
            lanes=1,
            p=p,
            id=index,
            cluster=f"c{index}",
        )
        for index in range(HISTORIES)
        for p in REQUESTS
    ]


@cache
def _driven(planner):
    return run_scenarios(planner, scenarios(), notices=NOTICES, sim="batched", workers=1, progress=False)


def stored(folder, planner=Coasts):
    return Run.open(shutil.copytree(_driven(planner).path, folder))

"""Small stored runs, made once for the tests of videos and reports."""

import shutil
from functools import cache

import corner_metadrive as cm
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


class Brakes:
    """Stamps on the brake at a set time, whatever it sees."""

    def __init__(self, at):
        self.at = at

    def act(self, obs):
        braking = obs["time"] > self.at - 0.01
        cm.log(mode="brake" if braking else MARKUP[:40], clock=obs["time"])
        return -10.9 * braking, 0.0


@cache
def _braking(at):
    """In histories 0 to 5 a truck brakes from 1 s on, 22 to 32 m ahead. In the others, a car goes on."""
    truck = {"length": 16.0, "width": 2.5, "acceleration": -6.0, "start": 1.0}
    leaders = [Car(x=32.25 + 2 * index, **truck) for index in range(6)] + [Car(x=40 + index) for index in range(14)]
    scenes = [scenario(Car(), leader, lanes=1, id=index, cluster=f"c{index}") for index, leader in enumerate(leaders)]
    options = {"sim": "batched", "workers": 1, "progress": False, "sensors": cm.Sensors(latency=0.2)}
    return run_scenarios(Brakes, scenes, planner_args={"at": at}, **options)


def gated(folder):
    """A run that brakes too late for the trucks, and its verdict against one that brakes in time."""
    baseline, run = (
        Run(shutil.copytree(_braking(at).path, folder / name)) for at, name in ((1.2, "baseline"), (3, "run"))
    )
    return run, cm.compare(baseline, run)

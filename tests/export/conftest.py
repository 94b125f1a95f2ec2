from dataclasses import replace

import pytest

from corner_metadrive.designed.grids import design
from corner_metadrive.scene import Source
from corner_metadrive.studies.sweep import run_scenarios
from tests.scenes import Car, scenario

SOURCE = Source('${Müller & Söhne} <A9>  "north" \x0b]]>')
EGO = {"length": 5.9, "width": 2.1, "wheelbase": 4.3, "max_braking": 6.5, "max_acceleration": 1.5}
NAME = "$p <&> \x0b" + "車" * 60


def drive_designed(out):
    """A user's vehicle in one designed scenario, whose name is hard on XML and on file systems."""
    [scenario] = design("cut_in", speed_kmh=60, slower_kmh=20, gap=15, sideways=1)
    options = {"sim": "batched", "workers": 1, "progress": False}
    return run_scenarios("idm-mobil", [replace(scenario, name=NAME)], ego=EGO, out=out, **options)


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """What stock simulators get wrong: long trucks, a leader within 8 m, high speed, lane changes and a standstill."""
    truck = {"length": 20.0, "width": 2.55}
    scenarios = [
        scenario(
            Car(lane=1, speed=45, to_lane=2, start=1, length=5.1),
            Car(x=7.5, lane=1, speed=46, length=3.6, width=1.6),
            Car(x=110, lane=0, speed=24, to_lane=1, start=2, **truck),
            Car(x=-100, lane=2, speed=40, acceleration=-3),
            p=0.9,
            draw=2,
            id=17,
        ),
        scenario(Car(speed=0, **truck), Car(x=14, speed=0), Car(x=-9, lane=1, speed=6, acceleration=-2), lanes=2, id=3),
        scenario(Car(), Car(x=-12, speed=38), lanes=1, p=0.5, id=4, cluster="=HYPERLINK(1)"),
    ]
    out = tmp_path_factory.mktemp("export") / "run"
    options = {"sim": "batched", "workers": 1, "progress": False}
    return run_scenarios("idm-mobil", scenarios, notices=[SOURCE.notice, "Miscalibrated."], out=out, **options)

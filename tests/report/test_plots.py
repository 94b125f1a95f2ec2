import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from corner_metadrive.errors import InputError
from corner_metadrive.render import palette
from corner_metadrive.report.plots import plot_reference, plot_scenario
from tests.report.runs import stored
from tests.scenes import UNIFORM, Car, scenario


def bodies(ax):
    return {to_hex(patch.get_facecolor()): patch.get_path().get_extents() for patch in ax.patches}


def test_the_road_view_draws_bodies_to_scale_at_the_end():
    script = scenario(Car(speed=20), Car(x=30, speed=20, length=12, width=2.5), Car(lane=2), p=0.9)
    ax = plot_scenario(script, ax=Figure().add_subplot())
    assert bodies(ax)[palette.WITNESS].bounds == pytest.approx((30 + 20 * 6.96 - 6, 0.625, 12, 2.5))
    assert ax.get_aspect() == 1
    assert ax.get_title("left") == "p=0.9, target 0.44 s. Demand 0.0 m/s². PET 1.09 s, percentile 0.755"


def test_an_outcome_replaces_the_script(tmp_path):
    run, name = stored(tmp_path / "run"), "h1-p0.9-d0"
    ax = plot_scenario(run.scenario(name), run.outcome(name))
    assert bodies(ax)[palette.EGO].x1 == pytest.approx(bodies(ax)[palette.WITNESS].x0, abs=0.7)
    assert "front collision" in ax.get_title("left")


def test_targets_are_marked_on_the_reference():
    curve, *marks = plot_reference(UNIFORM, [0.55, 0.05]).lines
    assert curve.get_xydata().tolist() == [[0, 0], [0, 0], [4, 0.9], [4, 1]]
    assert np.allclose([mark.get_xydata()[1] for mark in marks], [[2.0, 0.45], [4.0, 0.95]])
    with pytest.raises(InputError, match="between 0 and 1"):
        plot_reference(UNIFORM, 90)

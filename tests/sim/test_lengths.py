"""An episode lasts as long as its scenario's script."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import corner_metadrive as cm
from corner_metadrive.export.folder import export_run
from corner_metadrive.render.footage import Footage
from corner_metadrive.sim.batch import Episodes
from corner_metadrive.sim.rollout import roll_out
from tests.hand_built import table
from tests.scenes import Car, scenario
from tests.sim.playing import play


def standing_car(seconds, at=600.0):
    return scenario(Car(), Car(x=at, speed=0), Car(x=-60), lanes=1, seconds=seconds)


def test_a_long_script_is_driven_to_a_crash_far_beyond_the_usual_end():
    row = play(standing_car(30), traffic="reactive").metrics
    assert row["duration"] == pytest.approx((600 - 4.5) / 30, abs=0.04)
    assert (row["collision"], row["avoidable"]) == ("front", True)
    assert (row["pet"], row["percentile"]) == (0, None)


def test_a_short_script_ends_early_and_has_no_percentile():
    row = play(standing_car(2)).metrics
    assert (row["status"], row["duration"], row["percentile"], row["generated_percentile"]) == ("ok", 2, None, None)
    assert (row["pet"], row["progress_ratio"]) == pytest.approx(((60 - 4.5) / 30, 1))
    assert Footage.of(standing_car(2)).summary.endswith("PET 1.85 s, no percentile")
    with pytest.raises(cm.InputError, match="another length"):
        scenario(Car(), Car(50), p=0.9, seconds=2)


def test_metrics_cover_the_whole_of_a_long_script():
    row = play(scenario(Car(), Car(x=200), seconds=30), lambda time, _: (-9.0 * (time >= 10), 0.0)).metrics
    assert row["hard_brake_time"] == pytest.approx(10.04)
    assert row["progress_ratio"] == pytest.approx((300 + 30**2 / 18) / 900, abs=0.002)


@pytest.mark.parametrize("seconds", [3, 12])
def test_a_run_that_drove_on_is_compared_with_one_that_did_not_up_to_the_scripts_end(seconds):
    scenes = [standing_car(seconds, at=30 * (seconds + 3) + index) for index in range(3)]
    options = {"sim": "batched", "workers": 1, "progress": False}
    stopped, went_on = (cm.run_scenarios(lambda obs: (0, 0), scenes, drive_on=on, **options) for on in (False, True))
    assert went_on.episodes["at_fault"].all()
    assert cm.compare(stopped, went_on).verdict == "pass"


@pytest.mark.parametrize("seconds", [2, 12])
def test_driving_on_starts_where_the_script_ends(seconds):
    scene = standing_car(seconds, at=30 * (seconds + 6))
    assert play(scene).metrics["collision"] == "none"
    assert play(scene, drive_on=True).metrics["contact_time"] == pytest.approx(seconds + 6 - 4.5 / 30, abs=0.04)


@pytest.mark.parametrize("seconds", [0.5, 30.04])
def test_a_length_past_the_limits_is_refused(seconds):
    with pytest.raises(cm.InputError, match="must last 1 to 30 s"):
        standing_car(seconds)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.sampled_from([1, 3, 6.96, 10, 20]), min_size=2, max_size=4), st.booleans(), st.booleans())
def test_unlike_lengths_in_one_batch_do_not_affect_each_other(lengths, reactive, drive_on):
    scenes = [standing_car(seconds, at=400) for seconds in lengths]
    rules = {"traffic": "reactive" if reactive else "scripted", "drive_on": drive_on}
    episodes = Episodes([standing_car(1)] * len(scenes), **rules)
    for index, scene in enumerate(scenes):
        episodes.load(index, scene)
    together = roll_out(episodes, lambda obs: np.tile([-1.0, 0.0], (len(scenes), 1)))
    assert [each.metrics for each in together] == [play(scene, (-1.0, 0.0), **rules).metrics for scene in scenes]


def test_the_length_survives_the_engine_storing_and_export(tmp_path):
    scenes = [standing_car(3), standing_car(30, at=1500)]
    runs = [cm.run_scenarios("idm-mobil", scenes, sim=sim, workers=1) for sim in ("metadrive", "batched")]
    assert table(runs[0]).equals(table(runs[1]))
    assert runs[0].episodes["duration"].to_list() == [each.duration for each in runs[0].scenarios()] == [3, 30]
    assert cm.write_report(runs[0]).is_file()
    folder = export_run(runs[0], "openscenario", tmp_path / "out")
    assert sorted(file.read_text().count("<Vertex") for file in folder.glob("*.xosc")) == [2 * 76, 2 * 751]

    envs = gymnasium.make_vec("CornerPercentile-v0", 1, scenarios=scenes[1:], max_episode_steps=-1)
    info, steps = envs.reset()[1], 0
    while "metrics" not in info:
        info, steps = envs.step([[0.0, 0.0]])[-1], steps + 1
    assert steps == 750

import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from panda3d.core import TransformState
from PIL import Image
from scipy import ndimage

from corner_metadrive.errors import InputError
from corner_metadrive.render.chase import _shrunk
from corner_metadrive.render.footage import Footage
from corner_metadrive.render.frames import Camera
from corner_metadrive.render.framing import corners, opacity, shot_of
from corner_metadrive.render.lettering import text
from corner_metadrive.render.overlay import request_cells, state_cells
from corner_metadrive.sim.batch import Episodes
from tests.scenes import Car, scenario

SIZE = (640, 360)
TRUCK = {"length": 16.0, "width": 2.5}
VIEWS = pytest.mark.parametrize("view", ["chase", "top"])
HUES = {  # by the ratios of red, green and blue, which shading keeps
    "ego": lambda r, g, b: (r > 110) & (g > 0.42 * r) & (g < 0.64 * r) & (b < 0.3 * r),
    "witness": lambda r, g, b: (b > 110) & (r < 0.3 * b) & (g < 0.65 * b),
    "red": lambda r, g, b: (r > 200) & (g < 70) & (b < 70),
    "yellow": lambda r, g, b: (r > 235) & (g > 195) & (b < 90),
}


def seen(frame, hue):
    """Where a colour is, between the overlay's cards and its legend."""
    mask = HUES[hue](*np.asarray(frame, float).transpose(2, 0, 1))
    mask[: len(mask) // 5] = mask[-len(mask) // 10 :] = False
    return mask


def shot(view, footage, index, size=SIZE):
    with closing(Camera(view, size)) as camera:
        return np.array(camera.picture(footage, index))


def coasted(*cars):
    script = scenario(*cars, p=0.9)
    episodes = Episodes([script])
    while not episodes.done.all():
        episodes.step(np.zeros((1, 2)))
    return Footage.of(script, episodes.outcome(0))


def test_the_top_view_is_to_scale():
    footage = Footage.of(scenario(Car(lane=1), Car(x=20, lane=1, **TRUCK)))
    frame = shot("top", footage, 0, (1400, 600))
    (rows, columns), (truck_rows, truck_columns) = (np.nonzero(seen(frame, hue)) for hue in ("ego", "witness"))
    scale = (truck_columns.mean() - columns.mean()) / 20
    sizes = [np.ptp(pixels) + 1 for pixels in (columns, rows, truck_columns, truck_rows)]
    assert np.divide(sizes, scale) == pytest.approx([4.5, 1.8, 16.0, 2.5], rel=0.06)


def test_left_is_up_from_above_and_left_from_behind():
    footage = Footage.of(scenario(Car(lane=0), Car(x=15, lane=1, to_lane=0, start=1)))
    for view, axis in (("top", 0), ("chase", 1)):
        frame = shot(view, footage, 0)
        assert np.nonzero(seen(frame, "witness"))[axis].mean() < np.nonzero(seen(frame, "ego"))[axis].mean() - 10


@VIEWS
@pytest.mark.parametrize("x", [-100, -40, -8, 8, 60])
def test_the_ego_and_the_witness_are_both_seen(view, x):
    frame = shot(view, Footage.of(scenario(Car(lane=1), Car(x=x, lane=1))), 0)
    assert seen(frame, "ego").sum() > 10
    assert seen(frame, "witness").sum() > 10


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    x=st.floats(-250, 250),
    lanes=st.tuples(st.integers(0, 7), st.integers(0, 7)),
    lengths=st.tuples(st.floats(2, 25), st.floats(2, 25)),
    size=st.sampled_from([(1280, 720), (640, 720), (640, 480)]),
)
def test_the_chase_camera_frames_any_pair(x, lanes, lengths, size):
    script = scenario(Car(lane=lanes[0], length=lengths[0]), Car(x, lanes[1], length=lengths[1]), lanes=8)
    footage = Footage(script, Footage.of(script).poses, metrics={"witness": 1})
    pixels = shot_of(footage, 0, size).project(np.concatenate([corners(footage, vehicle, 0) for vehicle in (0, 1)]))
    assert ((pixels > [0, 0.15 * size[1]]) & (pixels < [size[0], 0.9 * size[1]])).all()


def test_the_camera_does_not_jump_when_the_witness_overtakes():
    footage = Footage.of(scenario(Car(lane=0, speed=20), Car(x=-25, lane=1, speed=30, to_lane=0, start=3.5, change=2)))
    ego = [shot_of(footage, index, (1280, 720)).project(footage.poses[0, index] * [1, 1, 0]) for index in range(175)]
    assert np.abs(np.diff(ego, axis=0)).max() < 8


def test_marks_land_where_the_renderer_draws():
    footage = Footage.of(scenario(Car(lane=0), Car(x=18, lane=1, to_lane=0, start=1)))
    rows, columns = np.nonzero(seen(shot("chase", footage, 0), "witness"))
    centre = shot_of(footage, 0, SIZE).project(corners(footage, 1, 0).mean(axis=0))
    assert [columns.mean(), rows.mean()] == pytest.approx(centre, abs=3)


def test_a_truck_that_hides_the_ego_is_seen_through():
    script = scenario(Car(lane=0), Car(x=20, lane=0), Car(x=-8, lane=0.7, **TRUCK), Car(x=40, lane=2))
    footage = Footage(script, Footage.of(script).poses, metrics={"witness": 1})
    assert (opacity(footage, 0, shot_of(footage, 0, SIZE).eye) < 1).tolist() == [False, False, True, False]


@VIEWS
def test_brake_lights_come_on_with_braking(view):
    footage = Footage.of(scenario(Car(), Car(x=15, acceleration=-2, start=1)))
    assert not seen(shot(view, footage, 20), "red").any()
    assert seen(shot(view, footage, 40), "red").any()


@VIEWS
def test_lane_marks_move_and_repeat(view):
    footage = Footage.of(scenario(Car(lane=1, speed=25), Car(x=300, lane=1, speed=25)))
    first, halfway, period = (shot(view, footage, index)[190:250, 270:370].astype(int) for index in (0, 9, 18))
    white = [frame.min(axis=2) > 150 for frame in (first, halfway, period)]
    assert (white[0] != white[1]).sum() > 5 * ((white[0] != white[2]).sum() + 1)


def test_the_shared_point_is_marked_where_the_follower_passes_it():
    footage = coasted(Car(lane=1), Car(x=20, lane=1, speed=29))
    frame = shot("top", footage, footage.encounter_frame, (1280, 360))
    dot = ndimage.binary_erosion(seen(frame, "yellow"), iterations=3)
    dot[:190] = False  # its name stands above the road
    ego = np.nonzero(ndimage.binary_erosion(seen(frame, "ego"), iterations=2))
    assert np.nonzero(dot)[1].mean() == pytest.approx(ego[1].max(), abs=22)


@VIEWS
def test_contact_is_marked_in_its_frame_only(view):
    footage = coasted(Car(lane=1), Car(x=-20, lane=1, speed=36))
    assert footage.ending == "Rear collision at 6.0 m/s, ego not at fault"
    assert not seen(shot(view, footage, footage.last - 1), "red").any()
    assert seen(shot(view, footage, footage.last)[:250], "red").any()


@pytest.mark.parametrize("other", [Car(x=-20, lane=1, speed=36), Car(x=5, lane=0, to_lane=1, **TRUCK)])
def test_the_contact_point_is_on_both_bodies(other):
    footage = coasted(Car(lane=1), other)
    point = shapely.Point(footage.contact(footage.last))
    assert max(shapely.Polygon(footage.outline(vehicle, -1)).distance(point) for vehicle in (0, 1)) < 0.02


def test_the_overlay_states_the_episode():
    footage = coasted(Car(speed=20), Car(x=24.5, speed=20))
    assert [cell[1] for cell in state_cells(footage, 50)] == ["2.00 s", "20.0", "+0.0"]
    assert [cell[1] for cell in request_cells(footage)] == ["p=0.9", "0.44 s", "1.00 s"]
    braking = Footage.of(scenario(Car(acceleration=-3), Car(x=50)))
    assert state_cells(braking, 50)[2][1] == "-3.0"


@VIEWS
def test_a_frame_does_not_depend_on_those_before_it(view):
    script = scenario(Car(), Car(x=20, lane=1, to_lane=0))
    poses = Footage.of(script).poses
    with closing(Camera(view, (321, 203))) as camera:
        first = camera.frame(script, poses[:, :1])
        camera.frame(scenario(Car(), Car(x=-30), lanes=1), poses, 90)
        assert (first.shape, first.dtype) == ((203, 321, 3), np.uint8)
        assert np.array_equal(camera.frame(script, poses[:, :1]), first)


def test_cameras_leave_nothing_behind():
    footage, counts = Footage.of(scenario(Car(), Car(x=20, speed=29))), []
    for index in range(30):
        shot("chase", footage, index, (200, 128))
        counts.append(TransformState.get_num_states())
    assert counts[-1] < counts[9] + 20  # uncollected, each frame adds several
    with closing(Camera("chase", (200, 128))) as first, closing(Camera("chase", (200, 128))) as second:
        views = [first._view, second._view]
    assert views[0] is not views[1]
    assert Camera("chase", (200, 128))._view in views


def test_shrinking_agrees_with_pillow():
    smooth = Image.frombytes("CMYK", (5, 4), np.random.default_rng(0).bytes(80)).resize((90, 60))
    ours = _shrunk(np.asarray(smooth).view(np.uint32)[..., 0], 60, 40)[..., None].view(np.uint8)
    assert np.abs(ours.astype(int) - smooth.resize((60, 40), Image.Resampling.BILINEAR))[..., :3].max() <= 5


def test_a_long_name_is_cut_to_fit():
    assert text("x" * 5000 + "\n<b>", 15, room=200).width <= 201


@pytest.mark.parametrize(("view", "size", "words"), [("side", None, "chase, top"), ("top", (9, 9), "pixels")])
def test_bad_cameras_are_refused(view, size, words):
    with pytest.raises(InputError, match=words):
        Camera(view, size)


def test_the_chase_view_needs_no_display_and_no_metadrive():
    code = """
import sys
from corner_metadrive.render.frames import Camera, Footage
from tests.scenes import Car, scenario
assert Camera().picture(Footage.of(scenario(Car(), Car(x=20))), 0).size == (1280, 720)
assert "metadrive" not in sys.modules
"""
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")

import numpy as np
import pytest

from corner_metadrive.errors import InputError
from corner_metadrive.recordings.arrays import history_from_arrays
from tests.scenes import LANE, Car, history

CARS = (Car(), Car(x=40, speed=25), Car(x=-10, lane=1, speed=0))


def arrays(rate=10, cars=CARS):
    times = np.arange(-2 * rate, 1) / rate
    return {
        "times": times + 1_700_000_000.3,
        "positions": np.array([car.at(times) for car in cars]) + np.array([5000, -20]),
        "sizes": np.array([[car.length, car.width] for car in cars]),
        "lane_edges": np.arange(4) * LANE - 20,
    }


@pytest.mark.parametrize("rate", [2, 10, 25, 100])
def test_any_rate_and_origin_gives_the_same_history(rate):
    built, expected = history_from_arrays(**arrays(rate)), history(*CARS)
    np.testing.assert_allclose(built.positions, expected.positions, atol=1e-4)
    np.testing.assert_allclose(built.velocities, expected.velocities, atol=1e-3)
    assert built.road.lane_edges.tolist() == expected.road.lane_edges.tolist()


def test_thirteen_states_are_enough():
    expected = history(*CARS)
    built = history_from_arrays(np.arange(13) * 0.08, expected.positions, expected.sizes, expected.road.lane_edges)
    np.testing.assert_allclose(built.positions, expected.positions, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("times", lambda times: times * 1000, "seconds"),
        ("times", lambda times: times / 10, "0.96 s"),
        ("times", lambda times: times[::-1], "ascending"),
        ("positions", lambda xy: xy.transpose(1, 0, 2), r"\(vehicles, samples, 2\)"),
        ("positions", lambda xy: [xy[0], xy[1, 1:]], "rectangular"),
        ("positions", lambda xy: xy * [[[1]], [[np.nan]], [[1]]], r"rows \[1\] hold NaN"),
        ("positions", lambda xy: xy / [0.3048, 1], "feet"),
        ("positions", lambda xy: xy * [-1, 1], r"rows \[0, 1\] drive backwards"),
        ("positions", lambda xy: xy + 3.0 * (np.arange(21) > 15)[:, None], "jump"),
        ("sizes", lambda sizes: sizes[:, ::-1], "swapped"),
        ("sizes", lambda sizes: sizes / 0.3048, "feet"),
        ("lane_edges", lambda edges: edges + 20, "off the road"),
        ("lane_edges", lambda edges: [], "1 to 8 lanes"),
    ],
)
def test_wrong_arrays_are_refused(name, change, message):
    given = arrays()
    with pytest.raises(InputError, match=message):
        history_from_arrays(**given | {name: change(given[name])})


@pytest.mark.parametrize(("car", "message"), [(Car(x=130), r"\[3\] are over 120 m"), (Car(x=3), r"\[0, 3\] overlap")])
def test_scenes_that_no_recording_would_give_are_refused(car, message):
    with pytest.raises(InputError, match=message):
        history_from_arrays(**arrays(cars=(*CARS, car)))

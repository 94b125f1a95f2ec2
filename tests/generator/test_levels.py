"""Requests by rarity and by demand on the bundled library, judged from the positions alone."""

from pathlib import Path

import numpy as np
import pytest

import corner_metadrive as cm
from corner_metadrive.library.naturalness import threat_situation, told_apart
from corner_metadrive.library.realism import derivative, geometry
from corner_metadrive.risk.demand import rating_of, threat_in
from tests.scenes import Car, history

FORMAT_1 = Path(__file__).parents[1] / "stored" / "library-1"


def asked(library, count, draws=1, **request):
    return library.generate_many(library.sample(count, **request), draws=draws, **request)


@pytest.mark.parametrize(
    "request_", [{"rarity": 3}, {"rarity": 1000}, {"rarity": 20_000}, {"demand": 0}, {"demand": 7}]
)
def test_futures_land_on_their_level_and_keep_to_the_limits(bundled, request_):
    level = request_["demand"] if "demand" in request_ else bundled.exposure.level(request_["rarity"])
    for made in asked(bundled, 40, **request_):
        assert made.request_met
        assert cm.demand(made.history, made.positions) == pytest.approx(level, abs=min(0.1, level / 4 + 0.002))
        assert not any(fault for name, fault in geometry(made).items() if not name.startswith("road"))
        assert np.abs(derivative(made.positions, 2)[..., 0]).max() < 8.1
        assert np.array_equal(made.positions[:, 0], made.history.positions[:, -1])
        assert np.abs((made.positions[:, 1] - made.positions[:, 0]) / 0.04 - made.history.velocities[:, -1]).max() < 0.3


def test_a_rarity_is_that_of_the_librarys_traffic(bundled):
    moments = bundled.levels.moments
    for rarity in (10, 100, 1000):
        (made,) = asked(bundled, 1, rarity=rarity)
        assert np.average(moments.demands >= made.level, weights=moments.weights) == pytest.approx(1 / rarity, rel=0.1)


def test_futures_are_like_recorded_ones_of_other_traffic_and_come_from_many_egos(bundled):
    made, moments = asked(bundled, 400, rarity=1000), bundled.levels.moments
    like = [row for row in moments.rows_of("dev") if abs(moments.demands[row] / made[0].level - 1) < 0.12]
    pairs = [(each.history, each.positions) for each in made] + [(moments[row], moments.future(row)) for row in like]
    situations, egos = [threat_situation(*pair) for pair in pairs], [f"{h.recording}/{h.ego}" for h, _ in pairs]
    assert len(set(egos[:400])) >= 100
    assert told_apart(situations[:400], situations[400:], egos) < 0.65
    harder = [[*each[:-2], each[-2] + 2, each[-1]] for each in situations[:400]]
    assert told_apart(harder, situations[400:], egos) > 0.8


def test_a_draw_is_the_same_alone_and_another_draw_differs(bundled):
    batch, fresh = asked(bundled, 12, draws=2, rarity=300), cm.Library.open()
    for made in batch[::-5]:
        assert np.array_equal(fresh.generate(made.history, draw=made.draw, rarity=300).positions, made.positions)
    apart = [np.abs(a.positions - b.positions).max() for a, b in zip(batch[::2], batch[1::2], strict=True)]
    assert np.median(apart) > 1
    assert [h.id for h in bundled.sample(5, rarity=300)] == [made.history.id for made in batch[:10:2]]
    assert bundled.history(batch[0].history.id).key == batch[0].history.key


@pytest.mark.parametrize("encounter", ["cut_in", "lead_brake", "slow_leader", "follower"])
def test_the_encounter_is_the_one_asked_for(bundled, encounter):
    for made in asked(bundled, 20, demand=4, encounter=encounter):
        threat, lanes = threat_in(made.history, made.positions), made.history.road.lane_of(made.positions[:, 0, 1])
        track = made.positions[[threat.vehicle], : round(threat.time / 0.04) + 1]
        speeds, ahead = derivative(track, 1)[0, :, 0], made.positions[:, 0, 0]
        assert made.request_met
        assert {
            "cut_in": np.ptp(track[0, :, 1]) > 0.5,
            "lead_brake": speeds.max() - speeds.min() > 2.8,
            "slow_leader": speeds[-1] < made.history.velocities[0, -1, 0],
            "follower": ((lanes == lanes[0]) & (ahead < 0) & (ahead > -90)).any(),
        }[encounter]


@pytest.mark.filterwarnings("ignore:Percentiles are NOT calibrated")
def test_a_history_of_ones_own_gets_its_level_or_is_reported_as_missed(bundled):
    following, alone = (bundled.generate(history(Car(), Car(x=x), lanes=1), demand=3) for x in (30, -100))
    assert (following.request_met, cm.demand(following.history, following.positions)) == (
        True,
        pytest.approx(3, abs=0.1),
    )
    assert alone.request_met is False


def test_beyond_the_data_it_says_only_rarer_than(bundled):
    rarest = bundled.exposure.rarest
    (made,) = asked(bundled, 1, rarity=3 * rarest)
    assert rating_of(made)[1:3] == (pytest.approx(rarest), True)
    assert "extrapolation" in bundled.levels.notices("rarity", 3 * rarest)[0]
    assert not bundled.levels.notices("rarity", 10_000, (h.id for h in bundled.sample(100, rarity=10_000)))
    assert "less natural" in bundled.levels.notices("demand", 9, (h.id for h in bundled.sample(300, demand=3)))[-1]


def test_too_little_traffic_gives_demands_and_no_rarities():
    library = cm.Library.open(FORMAT_1.with_name("library-2"))
    assert rating_of(asked(library, 1, demand=2)[0])[:2] == (pytest.approx(2, abs=0.1), None)
    with pytest.raises(cm.InputError, match="too little traffic"):
        library.sample(1, rarity=1000)


def test_no_statistic_steps_where_encounters_were_once_made_urgent(bundled):
    for encounter in ("cut_in", "lead_brake"):
        made = bundled.generate_many(bundled.sample(16, encounter=encounter), [0.95, 0.951], encounter=encounter)
        demands = np.reshape([cm.demand(each.history, each.positions) for each in made], (-1, 2))
        assert np.median(np.abs(np.diff(demands))) < 0.05


def test_format_1_gives_demands_and_asks_for_a_refit():
    library = cm.Library.open(FORMAT_1)
    assert rating_of(library.generate(library.histories[0], 0.9))[1:3] == (None, None)
    assert "need a refit" in library.describe()
    for ask in (lambda: library.sample(1, rarity=100), lambda: library.generate(library.histories[0], demand=3)):
        with pytest.raises(cm.InputError, match=r"need a refit.*corner fit"):
            ask()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"rarity": 0.001}, "rarity=1000 for 1 moment"),
        ({"rarity": float("inf")}, "above 1"),
        ({"rarity": "rare"}, "above 1"),
        ({"demand": -3}, "from 0 to 12"),
        ({"demand": 3, "rarity": 10}, "one rarity or one demand"),
        ({"demand": 3, "risk": "ttc"}, "not about TTC"),
        ({"demand": 3, "encounter": "merge"}, "slow_leader"),
        ({"encounter": "slow_leader"}, "Unknown encounter"),
    ],
)
def test_bad_requests_say_what_to_do(bundled, keywords, message):
    with pytest.raises(cm.InputError, match=message):
        bundled.sample(1, **keywords)

import numpy as np
import polars as pl
import pytest

import corner_metadrive as cm
from corner_metadrive.scene import DT
from tests.scenes import LANE, Car
from tests.traffic import FOOT, ngsim_rows, scripted, write_ngsim_text

CARS = (Car(speed=12), Car(x=30, speed=12, length=15, width=2.5), Car(x=-10, lane=1, speed=14), Car(lane=2, speed=0))
TIMES = np.arange(0, 89) / 10
ROWS = ngsim_rows(scripted(*CARS, times=TIMES))
TRUTH = np.array([car.at(np.arange(175) * DT) for car in CARS])


def at(site, rows):
    return rows.with_columns(Location=pl.lit(site))


def read_csv(tmp_path, *parts):
    pl.concat(parts).sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "all.csv", float_precision=3)
    return cm.read_clips(tmp_path / "all.csv")


def test_both_layouts_give_box_centres_in_metres(tmp_path):
    text = cm.read_clips(write_ngsim_text(tmp_path / "trajectories-0750am-0805am.txt", ROWS))
    for clips in (text, read_csv(tmp_path, at("us-101", ROWS))):
        assert (len(clips), clips.source.name) == (4, "NGSIM")
        np.testing.assert_allclose(clips[0].positions, TRUTH, atol=2e-3)
        np.testing.assert_allclose(clips[0].sizes, [[car.length, car.width] for car in CARS], atol=1e-3)
        np.testing.assert_allclose(clips.roads[0].lane_edges, np.arange(4) * LANE, atol=1e-3)
        assert clips[0].pet == pytest.approx((30 - 7.5 - 2.25) / 12, abs=1e-3)


def test_noise_is_smoothed_and_a_standing_vehicle_does_not_reverse(tmp_path):
    along, across = np.random.default_rng(0).normal(0, 0.3 / FOOT, (2, len(ROWS)))
    clip = read_csv(tmp_path, ROWS.with_columns(pl.col("Local_Y") + along, pl.col("Local_X") + across / 2))[0]
    assert (clip.positions - TRUTH).std(axis=(0, 1)).max() < 0.12
    assert np.diff(clip.positions[..., 0]).min() >= 0
    # Differences of the raw positions would be off by 4 m/s.
    np.testing.assert_allclose(clip.history.velocities[:, -1, 0], [12, 12, 14, 0], atol=0.4)


def test_sites_and_periods_that_share_ids_are_separate_recordings(tmp_path):
    later = ROWS.with_columns(pl.col("Global_Time") + 900_000)
    clips = read_csv(tmp_path, at("us-101", ROWS), at("us-101", later), at("i-80", ROWS), at("lankershim", ROWS))
    names = ["i-80-20050615-144939", "us-101-20050615-144939", "us-101-20050615-150439"]
    assert clips.table["recording"].to_list() == np.repeat(names, 4).tolist()
    assert clips.dropped["rows of urban sites"] == len(ROWS)


def test_ramps_are_left_out(tmp_path):
    ramp = ROWS.filter(Vehicle_ID=1).with_columns(
        pl.col("Vehicle_ID") + 9, pl.col("Local_X") + 30, pl.col("Lane_ID") + 4
    )
    clips = read_csv(tmp_path, ROWS, ramp)
    assert (clips[0].history.vehicles, clips.roads[0].lanes, clips.dropped["rows on ramps"]) == (4, 3, len(TIMES))


def test_a_period_that_is_there_as_text_and_as_csv_is_read_once(tmp_path):
    text = write_ngsim_text(tmp_path / "trajectories-0750am-0805am.txt", ROWS)
    ROWS.write_csv(text.with_suffix(".csv"))
    clips = cm.read_clips(tmp_path)
    assert (len(clips), clips.skipped) == (4, ())
    text.with_suffix(".csv").rename(tmp_path / "renamed.csv")
    with pytest.raises(cm.InputError, match="the same traffic"):
        cm.read_clips(tmp_path)


@pytest.mark.parametrize(("site", "lanes"), [("us-101", 5), ("i-80", 6)])
def test_us_101_has_five_through_lanes(tmp_path, site, lanes):
    rows = ngsim_rows(scripted(*(Car(lane=k, speed=12) for k in range(6)), times=TIMES), lanes=6)
    clips = read_csv(tmp_path, at(site, rows))
    assert (clips.roads[0].lanes, len(clips), clips[0].history.vehicles) == (lanes, lanes, 6)


def test_urban_sites_are_refused_in_every_layout(tmp_path):
    zones = ROWS.with_columns(**dict.fromkeys(["O_Zone", "D_Zone", "Int_ID", "Section_ID", "Direction", "Movement"], 1))
    for rows in (at("Peachtree", ROWS), zones):
        with pytest.raises(cm.InputError, match=r"urban.*us-101 or i-80"):
            read_csv(tmp_path, rows)
    with pytest.raises(cm.InputError, match="urban"):
        cm.read_clips(write_ngsim_text(tmp_path / "trajectories.txt", zones))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pl.col("Global_Time").round_sig_figs(6), "spreadsheet has rounded"),
        (pl.col("Local_X", "Local_Y", "v_Length", "v_Width") * FOOT, "feet for NGSIM"),
    ],
)
def test_converted_files_are_refused(tmp_path, column, message):
    with pytest.raises(cm.InputError, match=message):
        read_csv(tmp_path, ROWS.with_columns(column))


def test_a_cut_off_text_file_is_refused(tmp_path):
    path = write_ngsim_text(tmp_path / "trajectories.txt", ROWS)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(cm.InputError, match=rf"18 numbers a line.*row {len(ROWS)}"):
        cm.read_clips(path)

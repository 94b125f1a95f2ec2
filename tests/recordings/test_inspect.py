import json
import re

import numpy as np
import polars as pl
import pytest
from PIL import Image

from corner_metadrive.cli.app import main
from tests.scenes import Car
from tests.traffic import on_map, scripted, steady, write_highd, write_plain

TRAFFIC = scripted(Car(), Car(x=34.5), Car(lane=1))


def inspect(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["inspect", *map(str, arguments)])
    return ended.value.code, *capsys.readouterr()


def test_it_shows_what_is_there_and_what_was_dropped(tmp_path, capsys):
    write_highd(tmp_path, 1, lower=TRAFFIC)
    write_highd(tmp_path, 2, upper=TRAFFIC.filter(pl.col("time") != 2))
    (tmp_path / "[bold]notes.csv").write_text("day,weather\n")
    (tmp_path / "old.zip").touch()
    code, out, _ = inspect(capsys, tmp_path)
    assert code == 0
    assert re.search(r"^01 +8 +3 +30.0 +3 +- +- +0.0 +3.75 3.75 3.75$", out, re.MULTILINE)
    for part in (
        "Do not redistribute",
        "6 clips of",
        "median 1.00 s",
        "3  gaps of up to 1 s filled",
        "1 file was not read: [bold]notes.csv",
        "not read (1): old.zip",
    ):
        assert part in out


def test_it_shows_the_noise_and_draws_the_road_with_its_tracks(tmp_path, capsys):
    traffic, random = steady(), np.random.default_rng(0)
    late = random.normal(0, 0.004, 401)[(traffic["time"] * 10).round().cast(int)]
    noisy = traffic.with_columns(pl.col("time") + late, pl.col("x") + random.normal(0, 0.05, len(traffic)))
    file = write_plain(tmp_path / "$x_{.csv", on_map(noisy, radius=2000))
    code, out, _ = inspect(capsys, file, "-o", tmp_path / "road.png")
    noise, jitter = map(float, re.search(r"^\$x_\{ +(?:\S+ +){4}(\S+) +(\S+)", out, re.MULTILINE).groups())
    assert (code, noise, jitter) == (0, pytest.approx(5, rel=0.1), pytest.approx(4, rel=0.1))
    road = re.search(r"={72}\n(.*)={72}", out, re.DOTALL)[1].splitlines()
    assert [row for row, line in enumerate(road) if "#" in line] == [1, 5, 9]
    assert Image.open(tmp_path / "road.png").width > 1000
    assert inspect(capsys, file, "-o", tmp_path / "road.png")[0] == 2  # it would be overwritten


def test_escape_characters_in_the_sources_name_do_not_reach_the_terminal(tmp_path, capsys):
    write_highd(tmp_path, lower=TRAFFIC)
    (tmp_path / "source.json").write_text(json.dumps({"name": "Ring\x1b[2J", "credit": "\x9b31m\rMe"}))
    code, out, _ = inspect(capsys, tmp_path)
    assert (code, "Ring" in out, set(out) & set("\x1b\x9b\r")) == (0, True, set())


def test_bad_input_is_one_line(tmp_path, capsys):
    write_highd(tmp_path, lower=TRAFFIC).with_name("01_tracksMeta.csv").unlink()
    code, out, err = inspect(capsys, tmp_path)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert "01_tracksMeta.csv" in err

import json
import re

import polars as pl
import pytest

from corner_metadrive.cli.app import main
from tests.scenes import Car
from tests.traffic import scripted, write_highd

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
    assert re.search(r"^01 +8 +3 +30.0 +3 {20}3.75 3.75 3.75$", out, re.MULTILINE)
    for part in (
        "Do not redistribute",
        "3 clips of",
        "median 1.00 s",
        "3  tracks with a gap",
        "[bold]notes.csv, old.zip",
    ):
        assert part in out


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

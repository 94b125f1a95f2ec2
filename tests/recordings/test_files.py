"""Files as people save them give the same clips, or one message."""

import json
import re
import shutil
import zipfile

import numpy as np
import polars as pl
import pytest

import corner_metadrive as cm
from corner_metadrive.recordings.formats import MAX_FILE_BYTES, recording_files
from tests.scenes import Car
from tests.traffic import scripted, write_highd, write_plain

TRAFFIC = scripted(Car(x=1000), Car(x=1040.25, speed=29.3, length=15.5, width=2.5), Car(x=990, lane=1, speed=32))


def content(path):
    clips = cm.read_clips(path)
    assert len(clips) >= 3
    return [(clip.history.key, clip.positions.tobytes(), clip.vehicle_ids.tolist(), clip.pet) for clip in clips]


def lines(change):
    return lambda text: "\n".join(change(text.splitlines())) + "\n"


def german(text):
    return re.sub(r"[\d.]+(;[\d.]+)+", r'"\g<0>"', text).replace(",", ";").replace(".", ",")


SAVED_AS = {
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "semicolons and decimal commas": german,
    "thousands with points": lambda text: re.sub(r"(\d)(\d{3},)", r"\1.\2", german(text)),
    "quoted thousands": lambda text: re.sub(r"(-?\d)(\d{3}\.\d+)", r'"\1,\2"', text),
    "upper case": str.upper,
    "reordered columns": lines(lambda rows: [",".join(row.split(",")[::-1]) for row in rows]),
    "an index column": lines(lambda rows: [f"{number or ''},{row}" for number, row in enumerate(rows)]),
    "blank rows": lines(lambda rows: ["", rows[0], "", *rows[1:], ",,", ""]),
    "a title": lines(lambda rows: ['Export of "Tuesday, morning', "", *rows]),
    "unsorted and repeated rows": lines(lambda rows: [rows[0], *rows[:0:-1], *rows[1:9]]),
    "joined to itself": lambda text: text + text,
}


@pytest.fixture
def folder(tmp_path):
    write_highd(tmp_path / "highD" / "data", upper=TRAFFIC, lower=TRAFFIC)
    return tmp_path / "highD" / "data"


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_another_way_of_saving_gives_the_same_clips(folder, tmp_path, change):
    plain = write_plain(tmp_path / "log.csv", TRAFFIC)
    clean = content(folder), content(plain)
    for file in (*folder.iterdir(), plain):
        file.write_bytes(change(file.read_text()).encode())
    assert (content(folder), content(plain)) == clean


def test_a_folder_its_parent_a_file_and_a_zip_are_the_same(folder, tmp_path):
    archive = tmp_path / "download" / "highD [1].zip"
    shutil.make_archive(str(archive.with_suffix("")), "zip", tmp_path, "highD")
    with zipfile.ZipFile(archive, "a") as members:
        members.writestr("__MACOSX/highD/data/._01_tracks.csv", b"\0\5\x16\7")
    assert recording_files(archive.parent) == [archive]
    shutil.copy(archive, folder.parent)
    for path in (folder.parent, str(folder / "01_tracks.csv"), archive, archive.parent):
        assert content(path) == content(folder)


def test_the_source_is_highd_unless_the_folder_names_another(folder):
    assert "Do not redistribute" in cm.read_clips(folder).source.notice
    (folder / "source.json").write_text(json.dumps({"name": "Ring", "simulated": True, "redistributable": True}))
    assert cm.read_clips(folder.parent).source.notice == "Simulated traffic: Ring."
    assert sorted(recording_files(folder)) == sorted(folder.iterdir())


@pytest.mark.parametrize("name", ["01_tracks.csv", "01_tracksMeta.csv", "01_recordingMeta.csv"])
def test_a_missing_file_is_named(folder, name):
    write_highd(folder, 2, lower=TRAFFIC)
    (folder / name).unlink()
    with pytest.raises(cm.InputError, match=name):
        cm.read_clips(folder)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("01_tracks.csv", "xVelocity", "speed", "no column 'xVelocity'"),
        ("01_tracks.csv", "yVelocity", "X", "2 columns called 'x'"),
        ("01_tracks.csv", r"(?s).*", "", "no column"),
        ("01_tracks.csv", r"(?s)\n.*", "\n", "no rows"),
        ("01_tracks.csv", "4.500", "#REF!", "'#REF!' in column 'width', line 2 is not a number"),
        ("01_tracks.csv", "4.500", '"4,5"', "mixes decimal commas"),
        ("01_tracks.csv", "4.500", "4,5", "cannot be read"),
        ("01_tracksMeta.csv", "drivingDirection", "side", "no column 'drivingDirection'"),
        ("01_tracksMeta.csv", r"\n2,.*", "", "for vehicle 2"),
        ("01_recordingMeta.csv", ",25,", ",0,", "positive frameRate"),
        ("01_recordingMeta.csv", r"4.0;[^,]*", "", "upperLaneMarkings"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(folder, name, old, new, message):
    (folder / name).write_text(re.sub(old, new, (folder / name).read_text(), count=1))
    with pytest.raises(cm.InputError, match=f"{name}.*{message}"):
        cm.read_clips(folder)


def test_a_wrong_frame_rate_shows_in_the_velocities(tmp_path):
    meta = write_highd(tmp_path, lower=TRAFFIC).with_name("01_recordingMeta.csv")
    meta.write_text(meta.read_text().replace(",25,", ",30,"))
    with pytest.raises(cm.InputError, match="Check the frame rate"):
        cm.read_clips(tmp_path)


def test_a_comma_that_could_be_either_mark_is_not_guessed(tmp_path):
    (tmp_path / "log.csv").write_text("time;id;x;y;length;width\n1;1;1,250;2;4;2\n")
    with pytest.raises(cm.InputError, match=r"decimals or thousands.*'1,250'"):
        cm.read_clips(tmp_path)


@pytest.mark.parametrize("name", ["a.zip", "a.parquet", "a.csv", "a.xlsx"])
def test_other_content_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(5000))
    with pytest.raises(cm.InputError, match=name) as refusal:
        cm.read_clips(tmp_path / name)
    assert str(refusal.value).isprintable()


def test_a_path_without_recordings_is_refused(tmp_path):
    with pytest.raises(cm.InputError, match="does not exist"):
        cm.read_clips(tmp_path / "nowhere")
    with pytest.raises(cm.InputError, match="holds no recordings"):
        cm.read_clips(tmp_path)


def test_mixed_formats_and_copies_are_refused(folder):
    shutil.copytree(folder, folder.with_name("backup"))
    with pytest.raises(cm.InputError, match="both recording '01'"):
        cm.read_clips(folder.parent)
    write_plain(folder / "log.csv", TRAFFIC)
    with pytest.raises(cm.InputError, match="mixes highD"):
        cm.read_clips(folder)


def test_ind_and_exid_are_refused_with_the_reason(tmp_path):
    pl.DataFrame({"trackId": 1, "frame": 0, "xCenter": 1.0, "yCenter": 2.0}).write_csv(tmp_path / "00_tracks.csv")
    with pytest.raises(cm.InputError, match=r"inD, exiD.*need a map"):
        cm.read_clips(tmp_path)


def test_a_file_beyond_the_limit_is_refused_unread(folder):
    with (folder / "01_tracks.csv").open("r+b") as file:
        file.truncate(MAX_FILE_BYTES + 1)  # sparse
    with pytest.raises(cm.InputError, match="limit is 4 GiB"):
        recording_files(folder)

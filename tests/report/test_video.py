import av
import numpy as np
import pytest
from PIL import Image

from corner_metadrive.cli.app import main
from corner_metadrive.report import video
from corner_metadrive.runs.run import Run
from tests.report.runs import stored

SMALL = ["--size", "256x144"]


@pytest.fixture
def run(tmp_path):
    return stored(tmp_path / "run")


def render(run, *options):
    with pytest.raises(SystemExit) as stop:
        main(["render", str(run.path), *map(str, options)])
    return stop.value.code


def decoded(path):
    with av.open(path) as container:
        stream = container.streams.video[0]
        assert (stream.codec.name, stream.pix_fmt, stream.average_rate) == ("h264", "yuv420p", 25)
        # Older releases of av heed the stream's colours only if both ends are named.
        colours = {"src_colorspace": stream.colorspace, "dst_colorspace": "ITU601"}
        return np.array([frame.to_ndarray(format="rgb24", **colours) for frame in container.decode(stream)])


def test_the_worst_episode_decodes_to_its_frames(run):
    assert render(run, *SMALL) == 0
    worst = run.row(run.worst(1)[0])
    frames = decoded(run.path / "videos" / f"{worst['episode_id']}.mp4")
    assert worst["collision"] == "front"
    assert frames.shape == (round(worst["duration"] / 0.04) + 1, 144, 256, 3)


def test_a_still_is_the_videos_frame(run, tmp_path):
    options = ["--episode", "h2-p0.9-d0", "--view", "top", "--size", "640x240", "-o"]
    assert render(run, *options, tmp_path / "a.mp4") == render(run, *options, tmp_path / "a.png", "--time", 4) == 0
    frames, still = decoded(tmp_path / "a.mp4"), np.array(Image.open(tmp_path / "a.png"), np.int16)
    errors = np.abs(frames - still).mean(axis=(1, 2, 3))
    assert (len(frames), errors.argmin()) == (175, 100)
    assert np.median(np.abs(frames[100] - still), axis=(0, 1)).max() <= 3  # a wrong colour matrix is further off


def test_a_gif_plays_in_real_time_and_pauses(run, tmp_path):
    assert render(run, "--episode", "h2-recorded", "--view", "top", *SMALL, "-o", tmp_path / "a.gif") == 0
    with Image.open(tmp_path / "a.gif") as gif:
        durations = [gif.seek(frame) or gif.info["duration"] for frame in range(gif.n_frames)]
        assert (gif.size, gif.info["loop"]) == ((256, 144), 0)
    assert (sum(durations[:-1]), durations[-1]) == (6960, 1500)


def test_requests_and_planners_stand_side_by_side(run, tmp_path):
    other = stored(tmp_path / "other", "idm-mobil")
    options = {"size": (256, 144), "time": 3.0}
    both = video.render_video(run, tmp_path / "both.png", episode="h1-recorded", p=[0.1, 0.9], versus=other, **options)
    for row, planner in enumerate((run, other)):
        for column, p in enumerate((0.1, 0.9)):
            alone = video.render_video(planner, tmp_path / "alone.png", episode=f"h1-p{p}-d0", **options)
            panel = np.array(Image.open(both))[146 * row :, 258 * column :][:144, :256]
            assert np.array_equal(panel, Image.open(alone))


def test_a_panel_that_ends_first_keeps_its_last_frame(run, tmp_path):
    assert render(run, "--p", "0.9,0.1", "--view", "top", *SMALL, "-o", tmp_path / "a.mp4") == 0
    frames = decoded(tmp_path / "a.mp4").astype(np.int16)
    change = np.abs(frames[174] - frames[165])
    assert frames.shape == (175, 290, 256, 3)
    assert 5 * (change[:140] > 40).sum() < (change[150:] > 40).sum()


def test_videos_say_where_the_traffic_came_from(run):
    assert video.footage_of(run, "h1-recorded").note.startswith("Simulated traffic: hand-built")


@pytest.mark.extended
def test_the_worst_are_rendered_at_full_size(run):
    paths = video.render_worst(run, 1)
    assert [path.stem for path in paths] == run.worst(1)
    assert decoded(paths[0]).shape[1:] == (720, 1280, 3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--episode", "h77"], "has no episode 'h77'"),
        (["--episode", "h9-recorded"], "was not driven"),
        (["--view", "side"], "chase, top"),
        (["-o", "a.avi"], ".mp4, .gif or .png"),
        (["--size", "big"], "such as 1280x720"),
        (["--size", "321x240"], "even width"),
        (["--size", "9999x9999"], "128 to 3840"),
        (["--size", "3840x2160", "--p", "0.1,0.9"], "smaller size"),
        (["--p", "0.5"], "0.1, 0.9"),
        (["--p", ",".join(["0.1"] * 11)], "At most 10"),
        (["--time", "1"], "Write a .png"),
        (["--time", "nan", "-o", "a.png"], "must lie in the episode"),
        (["--versus", "nowhere"], "is not a run"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_file(run, options, words, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.rglob("*"))
    assert render(run, *options) == 2
    assert words in capsys.readouterr().err
    assert set(tmp_path.rglob("*")) == before


def test_unlike_scenarios_are_not_compared(run):
    other = Run.open(run.path)
    other.episodes = other.episodes.with_columns(scenario_hash=other.episodes["scenario_hash"].reverse())
    with pytest.raises(ValueError, match="not the same scenario"):
        video.render_video(run, versus=other)

"""The env's pictures, drawn while MetaDrive's engine runs."""

import av
import gymnasium as gym
import numpy as np
import pygame
import pytest

from corner_metadrive.render.frames import SIZES
from tests.render.test_frames import seen
from tests.scenes import Car, scenario

ENV = "corner_metadrive:CornerPercentile-v0"
CRASH = {"scenario": scenario(Car(lane=1), Car(x=-9, lane=1, speed=40), p=0.9)}  # contact in the twelfth step
COAST = np.zeros(2)


def drive(env):
    """The last info of an episode, and the frames."""
    env.reset(options=CRASH)
    frames, ended = [env.render()], False
    while not ended:
        *_, ended, _, info = env.step(COAST)
        frames.append(env.render())
    return info, frames


@pytest.mark.parametrize("view", ["chase", "top"])
def test_rgb_array_shows_the_episode_and_does_not_change_it(view):
    with gym.make(ENV, render_mode="rgb_array", view=view) as env:
        info, frames = drive(env)
    with gym.make(ENV) as env, pytest.warns(UserWarning, match="render mode"):
        assert drive(env)[0]["metrics"] == info["metrics"]
    assert {frame.shape for frame in frames} == {(*SIZES[view][::-1], 3)}
    assert all(seen(frame, "ego").any() and seen(frame, "witness").any() for frame in frames)
    assert [seen(frame, "red").any() for frame in frames] == [False] * 12 + [True]


def test_human_mode_fills_a_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with gym.make(ENV, render_mode="human", view="top") as env:
        env.reset(options=CRASH)
        env.step(COAST)
        assert seen(pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1), "ego").any()
    assert not pygame.display.get_init()


def test_gymnasium_records_a_video(tmp_path):
    with gym.wrappers.RecordVideo(gym.make(ENV, render_mode="rgb_array", view="top"), str(tmp_path / "videos")) as env:
        _, frames = drive(env)
    with av.open(tmp_path / "videos" / "rl-video-episode-0.mp4") as container:
        recorded = [frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0)]
    assert len(frames) - len(recorded) in (0, 1)  # moviepy rounds its duration down
    assert np.abs(recorded[-1] - frames[len(recorded) - 1]).mean() < 3

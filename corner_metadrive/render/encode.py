"""Pictures to an H.264 MP4 or a GIF, through PyAV's own FFmpeg."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from corner_metadrive.scene import DT

RATE = round(1 / DT)  # frames a second: one for each of the simulation's
X264 = {"preset": "superfast", "crf": "24", "x264-params": "mbtree=1:rc-lookahead=10"}  # mbtree halves the file
BT709 = 1  # FFmpeg's number for it
GIF_STRIDE = 2  # a GIF has every second frame, and the last
GIF_TOLERANCE = 8  # of 255, in each channel
GIF_PAUSE = 150  # hundredths of a second on the last frame, before it loops


def write_mp4(path: Path, pictures: Iterable[Image.Image], size: tuple[int, int]) -> None:
    """In the form that browsers and slide programs play: 4:2:0, BT.709, with the index first."""
    with av.open(str(path), "w", format="mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", RATE, options=X264)
        stream.width, stream.height = size
        stream.pix_fmt, stream.thread_type = "yuv420p", "FRAME"
        stream.colorspace = stream.color_primaries = stream.color_trc = BT709
        converter = VideoReformatter()

        def encode(picture: Image.Image) -> None:
            frame = av.VideoFrame.from_numpy_buffer(np.asarray(picture), format="rgb24")
            container.mux(stream.encode(converter.reformat(frame, format="yuv420p", dst_colorspace=BT709)))

        # One picture is encoded while the next is drawn.
        with ThreadPoolExecutor(1) as encoder:
            pending = encoder.submit(lambda: None)
            for picture in pictures:
                pending.result()
                pending = encoder.submit(encode, picture)
            pending.result()
        container.mux(stream.encode())


def gif_frames(last: int) -> list[int]:
    return [*range(0, last, GIF_STRIDE), last]


def write_gif(path: Path, pictures: Iterable[Image.Image], size: tuple[int, int]) -> None:
    """One palette for all frames and no dithering, so that colours do not flicker and the file stays small."""
    rate, graph = Fraction(RATE, GIF_STRIDE), av.filter.Graph()
    source = graph.add_buffer(width=size[0], height=size[1], format="rgb24", time_base=1 / rate)
    split, choose, apply = graph.add("split"), graph.add("palettegen"), graph.add("paletteuse", "dither=none")
    source.link_to(split)
    split.link_to(apply)
    split.link_to(choose, 1)
    choose.link_to(apply, 0, 1)
    apply.link_to(graph.add("buffersink"))
    graph.configure()
    count = 0
    for count, pixels in enumerate(_steadied(pictures), 1):
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
        frame.pts = count - 1
        graph.vpush(frame)
    graph.vpush(None)
    with av.open(str(path), "w", format="gif", options={"final_delay": str(GIF_PAUSE)}) as container:
        stream = container.add_stream("gif", rate, width=size[0], height=size[1], pix_fmt="pal8")
        for _ in range(count):
            container.mux(stream.encode(graph.vpull()))
        container.mux(stream.encode())


def _steadied(pictures: Iterable[Image.Image]) -> Iterator[NDArray[np.uint8]]:
    """Each pixel keeps its colour until that is visibly wrong. A GIF stores only changes, so this halves it."""
    shown = None
    for pixels in map(np.asarray, pictures):
        if shown is not None:
            close = np.maximum(pixels, shown) - np.minimum(pixels, shown) <= GIF_TOLERANCE
            pixels = np.where(close[..., :1] & close[..., 1:2] & close[..., 2:], shown, pixels)
        shown = pixels
        yield shown

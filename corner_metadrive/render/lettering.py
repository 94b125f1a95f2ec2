"""Text and plates as small pictures. They are cached, since setting type costs more than drawing the road."""

from functools import lru_cache
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

PLATE = "#111822d0"
SUPERSAMPLING = 3


@lru_cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    """matplotlib's own typeface, which is there whatever fonts the system has."""
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", name), size)


@lru_cache(maxsize=2048)
def text(words: str, size: float, colour: str = "white", bold: bool = False, room: float = 4000) -> Image.Image:
    """One line on a clear ground. If it is wider than `room` pixels, it loses its middle."""
    font, words = _font(max(round(size), 1), bold), " ".join(words.split())
    line, kept = words, min(len(words) // 2, 200)
    while kept and font.getlength(line) > room:
        kept -= 1
        line = f"{words[:kept]}…{words[len(words) - kept :]}"
    mask = Image.new("L", (int(font.getlength(line)) + 1, sum(font.getmetrics())))
    ImageDraw.Draw(mask).text((0, 0), line, 255, font)
    picture = Image.new("RGBA", mask.size, colour)
    picture.putalpha(mask)
    return picture


@lru_cache(maxsize=128)
def plate(width: int, height: int, radius: float, colour: str = PLATE) -> Image.Image:
    picture = Image.new("RGBA", (width * SUPERSAMPLING, height * SUPERSAMPLING))
    ImageDraw.Draw(picture).rounded_rectangle((0, 0, *picture.size), radius * SUPERSAMPLING, colour)
    return picture.reduce(SUPERSAMPLING)


@lru_cache(maxsize=512)
def tag(words: str, size: float, ground: str = PLATE, ink: str = "white", room: float = 4000) -> Image.Image:
    """A line of text on a plate of its own."""
    line = text(words, size, ink, ground != PLATE, room - size)
    margin = round(size / 2), round(size / 4)
    picture = plate(line.width + 2 * margin[0], line.height + 2 * margin[1], size / 3, ground).copy()
    picture.alpha_composite(line, margin)
    return picture


def stamp(picture: Image.Image, piece: Image.Image, x: float, y: float, anchor: tuple[float, float] = (0, 0)) -> None:
    """Paste a piece so that its `anchor`, in shares of its width and height, lies at (x, y)."""
    picture.paste(piece, (round(x - anchor[0] * piece.width), round(y - anchor[1] * piece.height)), piece)

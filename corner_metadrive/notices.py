"""What every output must say of its traffic: where it came from, and what is in doubt about its labels."""

from collections.abc import Iterable
from typing import Any, Self

from corner_metadrive.errors import printable


class Notice(str):
    """A line of text. A picture has room only for its `gist`, and leaves out a notice that has none."""

    gist: str

    def __new__(cls, text: str, gist: str = "") -> Self:
        notice = super().__new__(cls, printable(text))
        notice.gist = printable(gist)
        return notice

    @classmethod
    def of(cls, gist: str, reason: str) -> Self:
        return cls(f"{gist}: {reason}", gist)


def caption(notices: Iterable[Notice]) -> str:
    return " · ".join(notice.gist for notice in notices if notice.gist)


def to_manifest(notices: list[str]) -> dict[str, list[str]]:
    return {"notices": notices, "gists": [getattr(notice, "gist", "") for notice in notices]}


def from_manifest(manifest: dict[str, Any]) -> list[Notice]:
    texts = manifest.get("notices", [])
    return list(map(Notice, texts, manifest["gists"] if "gists" in manifest else _format_1_gists(texts)))


def _format_1_gists(texts: list[str]) -> list[str]:
    """Format 1 kept only the text: the source's first, and then the warnings."""
    sentences = [text.partition(". ")[0].removesuffix(".") for text in texts]
    return sentences[:1] + [warning.partition(": ")[0] for warning in sentences[1:]]

"""What reading did to a library's recordings, as far as its users must know."""

from typing import Any

from corner_metadrive.notices import Notice
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.recordings.formats import skipped_notice


def provenance(clips: Clips) -> dict[str, Any]:
    """For the manifest, from the test pool."""
    return {"mended": clips.mended, "skipped": list(clips.skipped), "carried_on": float((~clips.complete).mean())}


def reading_notices(manifest: dict[str, Any]) -> list[Notice]:
    """Libraries that were stored without these facts have none."""
    notices = [skipped_notice(names)] if (names := manifest.get("skipped")) else []
    if share := manifest.get("carried_on"):
        notices.append(
            Notice(
                f"In {max(100 * share, 1):.0f} % of the test clips a vehicle leaves the recording, and a driver model "
                "carries it on. That never sets a recorded PET, but a planner may meet it."
            )
        )
    return notices


def mended_lines(manifest: dict[str, Any]) -> list[str]:
    return [f"Mended: {count:,} {what}." for what, count in manifest.get("mended", {}).items()]

"""Which clips fit the models, stop the training, calibrate, and are held out. No vehicle has two roles."""

import numpy as np

from corner_metadrive.errors import InputError
from corner_metadrive.library.traffic import ENOUGH_RECORDINGS, Traffic, means
from corner_metadrive.recordings.clipset import Clips
from corner_metadrive.scene import Ints

ROLES = ("fit", "stop", "calibrate", "dev", "test")
FIT, STOP, CALIBRATE, DEV, TEST = range(5)
SHARES = np.array([0.58, 0.06, 0.08, 0.12, 0.16])
LEAST_CLIPS = (300, 30, 40, 30, 30)
# Few recordings are cut into stretches of traffic. Each cut loses the clips across it, so there are few.
STRETCHES = np.array([TEST, FIT, STOP, DEV, CALIBRATE, FIT, TEST])
VEHICLES_PER_ROUND = 600  # the stretches repeat once for every so many vehicles
PAPER_SPLIT = {
    FIT: (5, 8, 10, 11, 12, 22, 26, 28, 40, 46, 52, 55, 57),
    STOP: (4, 20, 25, 36),
    CALIBRATE: (2, 17, 29, 49, 53, 59),
    TEST: (16, 19, 21, 23, 24, 27, 32, 33, 34, 35, 38, 39, 42, 44, 47, 54),
}


def assign_roles(clips: Clips, split: str, seed: int) -> Ints:
    """Each clip's role, as an index into ROLES; -1 where its vehicles have different ones."""
    if len(clips) < sum(LEAST_CLIPS):
        raise InputError(_too_few(f"{len(clips):,} complete clips"))
    traffic = Traffic.of(clips)
    if split == "paper":
        roles = _paper_roles(clips.table["recording"].to_list())
    elif traffic.recording.max() + 1 >= ENOUGH_RECORDINGS:
        roles = _by_recording(traffic.recording[traffic.ego], np.diff(clips.offsets), seed)
    else:
        roles = _by_stretch(traffic)
    for role, (count, least) in enumerate(zip(_counts(roles), LEAST_CLIPS, strict=True)):
        if count < least:
            raise InputError(_too_few(f"{count} clips for the role '{ROLES[role]}', which needs {least}"))
    return roles


def _too_few(found: str) -> str:
    return (
        f"Too few clips to fit and calibrate a reference: these recordings give {found}. Fitting takes about 1,000 "
        "clips of many different vehicles; `corner inspect` shows what was dropped. Add recordings, or run these "
        "histories uncalibrated under another library's models, with --models LIBRARY (or --models bundled)."
    )


def _counts(roles: Ints) -> Ints:
    return np.bincount(roles[roles >= 0], minlength=len(ROLES))


def _by_recording(recording: Ints, vehicles: Ints, seed: int) -> Ints:
    """Deal the recordings out from light traffic to dense, so that each role sees every kind."""
    sizes = np.bincount(recording)
    density = means(recording, vehicles.astype(float)) * np.random.default_rng(seed).uniform(0.97, 1.03, len(sizes))
    role, dealt = np.empty(len(sizes), np.int64), np.zeros(len(ROLES))
    for each in np.argsort(density):
        role[each] = np.argmin((dealt + sizes[each] / 2) / SHARES)
        dealt[role[each]] += sizes[each]
    return role[recording]


def _by_stretch(traffic: Traffic) -> Ints:
    pattern = np.tile(STRETCHES, min(max(len(traffic.recording) // VEHICLES_PER_ROUND, 1), 8))
    shares, tried = (SHARES / np.bincount(pattern))[pattern], []
    # A short stretch loses more of its clips to the cuts, so it is lengthened until it has its share.
    for _ in range(8):
        tried.append(traffic.common(pattern[traffic.stretches(shares)]))
        shares = shares * np.clip(SHARES * len(tried[-1]) / np.maximum(_counts(tried[-1]), 1), 0.5, 2.0)[pattern] ** 0.5
    return max(tried, key=lambda roles: (_counts(roles) / SHARES).min())


def _paper_roles(recordings: list[str]) -> Ints:
    known = {f"{number:02}": role for role, numbers in PAPER_SPLIT.items() for number in numbers}
    if missing := sorted(known.keys() - set(recordings)):
        raise InputError(
            f"--split paper needs highD's recordings, and found no clips of {', '.join(missing)}. "
            "Give the whole highD folder, or leave the option out."
        )
    return np.array([known.get(recording, DEV) for recording in recordings])

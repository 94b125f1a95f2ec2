"""One clip's tracks in some 50 bytes a vehicle. A library's moments lie far apart, so they cannot share rows.

The history is kept in millimetres. The future is kept in steps of 4 mm, every 0.24 s, with cubics between. What is
stored is what smooth motion would not have predicted, which is small.
"""

import zlib

import numpy as np

from corner_metadrive.scene import DT, FRAMES, HISTORY_STATES, HISTORY_STRIDE, Floats, Ints

KNOT_STRIDE = 6  # frames
KNOTS = FRAMES // KNOT_STRIDE + 1
KNOT_TIMES = np.arange(KNOTS)[:, None] * KNOT_STRIDE * DT
PAST_STEPS, FUTURE_STEPS = 1000, 250  # in a metre, or in a metre a second
VELOCITY_ORDER, FUTURE_ORDER = 2, 3  # of the differences that are stored


def _cubics() -> Floats:
    """(FRAMES, KNOTS): each frame from the four knots around it."""
    weights, lagrange = np.zeros((FRAMES, KNOTS)), np.linalg.inv(np.vander(np.arange(4.0)))
    for frame in range(FRAMES):
        first = min(max(frame // KNOT_STRIDE - 1, 0), KNOTS - 4)
        weights[frame, first : first + 4] = np.vander([frame / KNOT_STRIDE - first], 4) @ lagrange
    return weights.round(15)


CUBICS = _cubics()


def pack(past: Floats, future: Floats) -> bytes:
    """`past` is (vehicles, 13, 4), with the velocities, and `future` (vehicles, FRAMES, 2)."""
    positions, velocities = np.split(np.rint(past * PAST_STEPS), 2, axis=-1)
    off_coasting = future[:, ::KNOT_STRIDE] - _coasting(positions, velocities)
    steps = np.concatenate(
        [
            _differences(velocities, VELOCITY_ORDER),
            _differences(positions - _travel(velocities), 1),
            _differences(off_coasting * FUTURE_STEPS, FUTURE_ORDER),
        ]
    )
    unsigned = (steps << 1 ^ steps >> 63).astype("<u4")  # the sign goes last, so that high bytes are mostly zero
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)  # noise holds no repeats to look for
    planes = unsigned.view(np.uint8).reshape(-1, 4).T
    return (
        b"".join(deflate.compress(plane.tobytes()) + deflate.flush(zlib.Z_BLOCK) for plane in planes) + deflate.flush()
    )


def unpack(packed: bytes) -> tuple[Floats, Floats]:
    planes = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(4, -1)
    unsigned = planes.T.copy().view("<u4").ravel().astype(np.int64)
    steps = unsigned >> 1 ^ -(unsigned & 1)
    vehicles = len(steps) // (4 * HISTORY_STATES + 2 * KNOTS)
    of_velocities, of_positions, of_future = np.split(
        steps.reshape(-1, vehicles, 2), [HISTORY_STATES, 2 * HISTORY_STATES]
    )
    velocities = _sums(of_velocities, VELOCITY_ORDER)
    positions = _sums(of_positions, 1) + _travel(velocities)
    past = np.concatenate([positions, velocities], axis=-1) / PAST_STEPS
    future = CUBICS @ (_sums(of_future, FUTURE_ORDER) / FUTURE_STEPS + _coasting(positions, velocities))
    future[:, 0] = past[:, -1, :2]
    return past, future


def _travel(velocities: np.ndarray) -> np.ndarray:
    """How far these velocities lead from the first state, in whole steps."""
    sums = velocities.cumsum(axis=1) - (velocities + velocities[:, :1]) / 2
    return np.asarray(np.rint(sums * HISTORY_STRIDE * DT))


def _coasting(positions: np.ndarray, velocities: np.ndarray) -> Floats:
    return np.asarray((positions[:, -1:] + velocities[:, -1:] * KNOT_TIMES) / PAST_STEPS)


def _differences(values: Floats, order: int) -> Ints:
    steps = np.rint(values).astype(np.int64).swapaxes(0, 1)
    for first in range(order):
        steps[first + 1 :] = np.diff(steps[first:], axis=0)
    return steps.ravel()


def _sums(steps: Ints, order: int) -> Ints:
    for first in reversed(range(order)):
        steps[first:] = steps[first:].cumsum(axis=0)
    return steps.swapaxes(0, 1)

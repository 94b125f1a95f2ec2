"""From a logger's rows to unbroken tracks. An id is only a hint: loggers reuse ids, lose frames and jump."""

import math

import numpy as np
import polars as pl

from corner_metadrive.compiled import helper, kernel
from corner_metadrive.errors import InputError
from corner_metadrive.recordings import checks
from corner_metadrive.recordings.checks import MAX_GAP
from corner_metadrive.recordings.ledger import Ledger
from corner_metadrive.recordings.seams import ends_of, seams_of, unseen
from corner_metadrive.scene import Floats, Ints

CLOCK_SLACK = 0.05  # s by which stamps may be off at that limit
FASTEST = 80.0  # m/s, for a track whose velocity is not known yet
BASELINE = 0.3  # s over which a track's velocity is averaged
SWERVE = 3.0  # m/s² across the direction of travel
NOISY_JUMP, MOST_JUMP = 10.0, 5.0  # in a noisy log, a jump is so many noises, and at most so many metres
MOST_TWINS = 0.3  # of the rows
HELD = 0.3  # m: a position that is repeated and then moves on by so much was not measured again
TIME, X, Y, VX, VY, AGE = range(6)  # what is known of an open track
TWIN = -1  # in place of a track's number


def link_tracks(rows: pl.DataFrame, origin: str, ledger: Ledger, jump: float = checks.JUMP) -> pl.DataFrame:
    """The rows of each track by id and time, in any metric frame. An id's further tracks get new ids.

    `rows` has id, time (s), x, y, length and width (m), and other columns are kept. A track ends at a leap of `jump`
    metres. Rows that are not `sound` only mark a vehicle that was there without a usable track.
    """
    checks.require_values(rows, origin)
    length, width = rows.select(pl.col("length", "width").median()).row(0)
    checks.require_vehicle_sizes(length, width, origin)
    rows = _in_order(rows, ledger)
    ids, time, x, y = (rows[name].to_numpy(writable=True) for name in ("id", "time", "x", "y"))
    interval = checks.usual_interval(rows, origin)
    numbers = _link(ids, time, x, y, interval, max(jump, min(NOISY_JUMP * _rough_noise(time, x, y), MOST_JUMP)))
    if (twins := int((numbers == TWIN).sum())) > MOST_TWINS * len(rows):
        raise InputError(
            f"{origin}: {twins / len(rows):.0%} of the rows put a vehicle in a second place at the same time. If the "
            "times were rounded, give more decimals. If two sensors logged each vehicle, keep one."
        )
    ledger.dropped["rows that put a vehicle in two places at one time"] += twins
    rows = rows.with_columns(track=numbers)
    if (np.diff(numbers) < 0).any():
        rows = rows.filter(pl.col("track") != TWIN).sort("track", maintain_order=True)
    tracks = ends_of(rows)
    kept = tracks.filter(pl.col("time_end") - pl.col("time") >= checks.MIN_DURATION)
    # A fragment is in no scene by the paper's rule, so no clip lacks it.
    ledger.dropped[checks.FRAGMENTS] += len(tracks) - len(kept)
    seams, further = seams_of(kept), (pl.col("id") == pl.col("id").shift(1)).fill_null(False)
    reused = kept.filter(further & ~pl.col("track").is_in(seams["track_after"].to_list()))
    ledger.mended[f"tracks cut at a jump, a new id or a gap of over {MAX_GAP:g} s"] += len(seams)
    ledger.mended["vehicles told apart from another with the same id"] += len(reused)
    if len(kept) < len(tracks) or kept["id"].n_unique() < len(kept):
        new_id = pl.when(further).then(further.cum_sum().cast(pl.Int64) + int(ids.max())).otherwise("id")
        rows = rows.join(kept.select("track", new_id=new_id), "track").with_columns(id="new_id").drop("new_id")
        rows = rows.sort("id", "time")
    return pl.concat([rows.with_columns(sound=True), unseen(seams, rows).with_columns(sound=False)]).drop("track")


def _rough_noise(time: Floats, x: Floats, y: Floats) -> float:
    """Before tracks are known. A late stamp disturbs only one axis, and an id in use twice tells nothing."""
    if len(x) < 100 or np.mean(np.diff(time) == 0) > 0.05:
        return 0.0
    return min(float(np.median(np.abs(np.diff(axis[:100_000], 2)))) for axis in (x, y)) / 1.65  # a normal median


def _in_order(rows: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """The complete rows, once each."""
    ledger.dropped["rows without an id"] += rows["id"].null_count()
    rows = rows.drop_nulls("id")
    if any(rows[name].has_nulls() for name in ("length", "width")):
        rows = rows.with_columns(pl.col(n).fill_null(pl.col(n).median().over("id")) for n in ("length", "width"))
    complete = rows.drop_nulls().rechunk()
    ledger.dropped["rows with a missing value or NaN"] += len(rows) - len(complete)
    next_id, next_time = (np.diff(complete[name].to_numpy()) for name in ("id", "time"))
    ordered = complete
    if not ((next_id > 0) | (next_id == 0) & (next_time > 0)).all():
        ordered = complete.sort("id", "time", "x", "y").unique(maintain_order=True)
    ordered = _without_held(ordered).rechunk()
    ledger.dropped["repeated rows"] += len(complete) - len(ordered)
    return ordered


def _without_held(rows: pl.DataFrame) -> pl.DataFrame:
    """A logger that is faster than its sensor writes each position until the next."""
    ids, time, x, y = (rows[name].to_numpy() for name in ("id", "time", "x", "y"))
    fresh = np.r_[True, (np.diff(ids) != 0) | (np.diff(x) != 0) | (np.diff(y) != 0)][: len(ids)]
    if fresh.all():
        return rows
    ids, time, x, y = (column[fresh] for column in (ids, time, x, y))
    stale = (np.diff(ids) == 0) & (np.hypot(np.diff(x), np.diff(y)) > HELD) & (np.diff(time) < checks.MAX_INTERVAL)
    stale = np.r_[stale, False] | (np.r_[False, stale] & np.r_[np.diff(ids) != 0, True])  # a track's last one too
    return rows.filter(fresh | ~stale[fresh.cumsum() - 1])


@kernel
def _link(ids: Ints, time: Floats, x: Floats, y: Floats, interval: float, jump: float) -> Ints:
    """Each row's track: of those with its id, the one whose motion leads nearest to it, or else a new one."""
    numbers, known = np.empty(len(ids), np.int64), np.empty((16, 6))
    open_tracks, count = np.empty(16, np.int64), 0
    tracks = 0
    for row in range(len(ids)):
        if row and ids[row] != ids[row - 1]:
            count = 0
        best, least, twin = -1, np.inf, False
        for slot in range(count - 1, -1, -1):
            elapsed = time[row] - known[slot, TIME]
            if elapsed > MAX_GAP + CLOCK_SLACK:
                count -= 1
                known[slot], open_tracks[slot] = known[count], open_tracks[count]
                best = slot if best == count else best
                continue
            vx, vy = known[slot, VX], known[slot, VY]
            dx, dy = x[row] - known[slot, X] - vx * elapsed, y[row] - known[slot, Y] - vy * elapsed
            miss, speed = math.sqrt(dx**2 + dy**2), math.sqrt(vx**2 + vy**2)
            if elapsed == 0:
                twin |= miss < jump
                continue
            if known[slot, AGE] == 0:
                fits, miss = miss < jump + FASTEST * elapsed, miss + 1e3  # any track with a velocity comes first
                if fits and (count > 1 or (row + 1 < len(ids) and time[row + 1] == time[row])):  # it may be another's
                    fits = _goes_on(ids, time, x, y, row, dx / elapsed, dy / elapsed, jump)
            else:
                unforeseen = elapsed * (elapsed / 2 + min(BASELINE, known[slot, AGE]) / 2)
                stamp_error = abs(elapsed - max(round(elapsed / interval), 1) * interval)
                across = abs(dy * vx - dx * vy) / speed if speed > 1 else 0.0
                fits = miss < jump + checks.MAX_ACCELERATION * unforeseen + speed * stamp_error
                fits &= across < jump + SWERVE * unforeseen
            if fits and miss < least:
                best, least = slot, miss
        if twin:
            numbers[row] = TWIN
            continue
        if best < 0:
            if count == len(known):
                known, open_tracks = np.concatenate((known, known)), np.concatenate((open_tracks, open_tracks))
            best, open_tracks[count], known[count] = count, tracks, 0.0
            count, tracks = count + 1, tracks + 1
        else:
            elapsed = time[row] - known[best, TIME]
            known[best, AGE] += elapsed
            span = max(min(known[best, AGE], BASELINE), elapsed)
            known[best, VX] += (x[row] - known[best, X] - known[best, VX] * elapsed) / span
            known[best, VY] += (y[row] - known[best, Y] - known[best, VY] * elapsed) / span
        known[best, TIME], known[best, X], known[best, Y] = time[row], x[row], y[row]
        numbers[row] = open_tracks[best]
    return numbers


@helper
def _goes_on(ids: Ints, time: Floats, x: Floats, y: Floats, row: int, vx: float, vy: float, jump: float) -> bool:
    """Whether a later row of this id lies where a velocity leads from this one."""
    for later in range(row + 1, len(ids)):
        elapsed = time[later] - time[row]
        if ids[later] != ids[row] or elapsed > MAX_GAP:
            break
        if elapsed > 0 and math.hypot(x[later] - x[row] - vx * elapsed, y[later] - y[row] - vy * elapsed) < jump:
            return True
    return False

"""highD: NN_tracks.csv with its NN_tracksMeta.csv and NN_recordingMeta.csv."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from corner_metadrive.errors import InputError
from corner_metadrive.recordings.tables import File, Table, folder_of
from corner_metadrive.recordings.tracks import Recording, make_tracks
from corner_metadrive.scene import Floats, Source

SOURCE = Source("highD", "By Krajewski, Bock, Kloeker and Eckstein (2018), for non-commercial research.")
COLUMNS = ("frame", "id", "x", "y", "width", "height", "xVelocity", "yVelocity")
# By drivingDirection: the column of its markings, and the sign of forward in x. Left has the other sign in y.
DIRECTIONS = {1: ("upperLaneMarkings", -1.0), 2: ("lowerLaneMarkings", 1.0)}


def name_of(file: File) -> str:
    return re.sub(r"_?tracks$", "", file.stem, flags=re.IGNORECASE) or file.stem


def companions(file: File) -> list[File]:
    """The tracksMeta and recordingMeta files."""
    beside = {other.name.lower(): other for other in folder_of(file).iterdir()}
    names = [f"{name_of(file)}_{kind}{file.suffix}" for kind in ("tracksMeta", "recordingMeta")]
    for name in names:
        if name.lower() not in beside:
            raise InputError(f"{file} is in highD's layout, and needs {name} beside it. Copy that from highD's data/.")
    return [beside[name.lower()] for name in names]


def read(table: Table) -> Iterator[Recording]:
    vehicles_file, meta_file = companions(table.file)
    meta = Table(meta_file).read(["frameRate"], [column for column, _ in DIRECTIONS.values()]).unique()
    if len(meta) != 1 or not 0 < (meta["frameRate"][0] or 0) < np.inf:
        raise InputError(f"{meta_file} must have one row, with a positive frameRate.")
    rows = table.read(COLUMNS).with_columns(pl.col("id").cast(pl.Int64, strict=False))
    vehicles = _directions(vehicles_file, rows["id"].drop_nulls().unique())
    dropped = Counter({"rows without an id": rows["id"].null_count()})
    dropped["tracks listed in tracksMeta that have no rows"] = len(vehicles) - rows["id"].drop_nulls().n_unique()

    carriageways = []
    for direction, (column, forward) in DIRECTIONS.items():
        ids = vehicles.filter(pl.col("drivingDirection") == direction)["id"].to_list()
        samples = rows.filter(pl.col("id").is_in(ids)).select(
            "id",
            time=pl.col("frame") / meta["frameRate"][0],
            x=forward * (pl.col("x") + pl.col("width") / 2),
            y=-forward * (pl.col("y") + pl.col("height") / 2),
            length="width",
            width="height",
            vx=forward * pl.col("xVelocity"),
            vy=-forward * pl.col("yVelocity"),
        )
        if len(samples):
            edges = np.sort(-forward * _markings(meta[column][0], column, meta_file))
            carriageways += make_tracks(samples, str(table.file), dropped, edges)
    yield Recording(name_of(table.file), carriageways, +dropped)


def _directions(file: File, ids: pl.Series) -> pl.DataFrame:
    """id and drivingDirection, once for each vehicle. All of `ids` are among them."""
    vehicles = Table(file).read(["id", "drivingDirection"]).cast(pl.Int64, strict=False).drop_nulls().unique()
    vehicles = vehicles.filter(pl.col("drivingDirection").is_in(list(DIRECTIONS)) & pl.col("id").is_unique())
    if len(unknown := np.setdiff1d(ids.to_numpy(), vehicles["id"].to_numpy())):
        raise InputError(
            f"{file} does not give one drivingDirection (1 or 2) for vehicle {unknown[0]}. "
            "Check that it is whole, and from the same recording as the tracks."
        )
    return vehicles


def _markings(text: str | None, column: str, file: File) -> Floats:
    try:
        markings = np.array(str(text).replace(",", ".").strip(";").split(";"), dtype=float)
    except ValueError:
        markings = np.empty(0)
    if len(markings) < 2:
        raise InputError(
            f"{file}: {column} is {text!r}, but must be like 8.51;12.59;16.43. "
            "If the file's separator is a semicolon too, put the markings in quotes."
        )
    return markings

"""Finds the recordings under a path, and knows each one's format by its columns."""

import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from corner_metadrive.errors import InputError
from corner_metadrive.notices import Notice
from corner_metadrive.progress import tracked
from corner_metadrive.recordings import dlr, highd, ngsim, plain
from corner_metadrive.recordings.tables import File, Table, folder_of, read_json, reading
from corner_metadrive.recordings.tracks import Recording
from corner_metadrive.scene import Source

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
WORKBOOKS = (".xlsx", ".xls", ".ods")
MAX_DEPTH = 4  # folders below the one given
NAMED = 10  # of the files that were not read
MAX_FILES = 20_000
MAX_FILE_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Format:
    name: str
    columns: tuple[str, ...]
    source: Source
    read: Callable[[Table], Iterator[Recording]]
    companions: Callable[[File], list[File]] = lambda _: []
    other_tables: str = ""  # a pattern for the names of those that its download is known to have


HIGHD = Format("highD", highd.COLUMNS, highd.SOURCE, highd.read, highd.companions)
NGSIM = Format("NGSIM", tuple(ngsim.COLUMNS), ngsim.SOURCE, ngsim.read)
DLR = Format("DLR Highway Traffic", dlr.COLUMNS, dlr.SOURCE, dlr.read, other_tables=dlr.OTHER_TABLES)
PLAIN = Format("plain track table", plain.COLUMNS, plain.SOURCE, plain.read, plain.companions)
FORMATS = (HIGHD, NGSIM, DLR, PLAIN)


@dataclass(frozen=True)
class Dataset:
    """Files of one format. Finding them reads only their headers."""

    format: Format
    tables: list[Table]
    source: Source
    files: list[File]  # all that decide the result
    skipped: list[str]  # tables in no known format: they may be recordings that the user meant to be read
    ignored: list[File]  # copies of what is read, and files that hold no tracks


def find_recordings(path: str | Path) -> Dataset:
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a folder, zip or file of recordings.")
    tables, others = _tables(path)
    formats = [_format_of(table) for table in tables]
    known = {format.name: table for table, format in zip(tables, formats, strict=True) if format}
    if len(known) > 1:
        examples = " and ".join(f"{name} ({table.file})" for name, table in known.items())
        raise InputError(f"{path} mixes {examples}. Give one kind of traffic at a time.")
    _require_tracks_files(tables)
    if not known:
        found = f" {tables[0].column_list}" if path.is_file() and len(tables) == 1 else ""
        raise InputError(
            f"{path} holds no recordings. Give highD (NN_tracks.csv), DLR Highway Traffic, NGSIM, or a UTF-8 CSV or "
            f"Parquet table with the columns time, id, x, y, length, width.{found}"
        )
    format = next(filter(None, formats))
    readable = [table for table, found in zip(tables, formats, strict=True) if found]
    used = _without_copies(readable) if format is NGSIM else readable
    files = [file for table in used for file in (table.file, *format.companions(table.file))]
    labels = [label for folder in (folder_of(used[0].file), path) if (label := folder / "source.json").is_file()][:1]
    files += labels
    for file in files:
        _require_readable_size(file)
    source = read_json(labels[0], Source) if labels else format.source
    names = set(map(str, files))
    unread = [table for table in tables if str(table.file) not in names]
    skipped = [table.file for table in unread if table not in readable and _may_hold_tracks(table, format)]
    skipped += [file for file in others if file.suffix.lower() in WORKBOOKS]
    ignored = [file for file in (*(table.file for table in unread), *others) if file not in skipped]
    return Dataset(format, used, source, files, [file.name for file in skipped], ignored)


def _without_copies(tables: list[Table]) -> list[Table]:
    """NGSIM has each period as .txt and .csv. The text is the original, which no spreadsheet has rounded."""
    texts = {str(table.file).lower() for table in tables if table.file.suffix.lower() == ".txt"}
    copies = {name.removesuffix(".txt") + ".csv" for name in texts}
    return [table for table in tables if str(table.file).lower() not in copies]


def _may_hold_tracks(table: Table, format: Format) -> bool:
    is_prose = table.file.suffix.lower() == ".txt" and sum(map(table.has, format.columns)) < 2
    return not is_prose and not re.fullmatch(format.other_tables, table.file.name)


def skipped_notice(names: Sequence[str]) -> Notice:
    listed = ", ".join(names[:NAMED]) + ", ..." * (len(names) > NAMED)
    gist = f"{len(names)} {'file was' if len(names) == 1 else 'files were'} not read"
    return Notice.of(gist, f"{listed}. Only CSV and Parquet tables with the columns of the other recordings are.")


def recording_files(path: str | Path) -> list[Path]:
    """The files on disk whose content decides the clips."""
    files = find_recordings(path).files
    return list(dict.fromkeys(file if isinstance(file, Path) else Path(str(file.root.filename)) for file in files))


def read_recordings(dataset: Dataset, progress: bool = False) -> Iterator[Recording]:
    """One at a time, so that memory does not grow with their number."""
    seen: dict[object, File] = {}
    for table in tracked(dataset.tables, "Reading recordings", show=progress):
        for recording in dataset.format.read(table):
            if recording.name in seen:
                raise InputError(
                    f"{seen[recording.name]} and {table.file} are both recording '{recording.name}'. "
                    "Remove the copy. Rename one only if it is other traffic."
                )
            if recording.fingerprint and seen.setdefault(recording.fingerprint, table.file) is not table.file:
                raise InputError(f"{seen[recording.fingerprint]} and {table.file} hold the same traffic. Remove one.")
            seen[recording.name] = table.file
            yield recording


def _tables(path: Path) -> tuple[list[Table], list[File]]:
    """The tables under a path; and the workbooks and zips left shut. Beside recordings, a zip is their copy."""
    if path.is_file() and path.suffix.lower() != ".zip":
        if path.name.lower().endswith(("_tracksmeta.csv", "_recordingmeta.csv")):
            raise InputError(f"{path} only describes a recording. Give its NN_tracks.csv, or the folder.")
        return [Table(path)], []
    files = [path] if path.is_file() else _walk(path)
    tables = [Table(file) for file in files if file.suffix.lower() in SUFFIXES]
    archives = [file for file in files if isinstance(file, Path) and file.suffix.lower() == ".zip"]
    if any(map(_format_of, tables)):
        return tables, [*archives, *(file for file in files if file.suffix.lower() in WORKBOOKS)]
    for archive in archives:
        with reading(archive):
            tables += [Table(file) for file in _walk(zipfile.Path(archive)) if file.suffix.lower() in SUFFIXES]
    return tables, []


def _walk(root: File) -> list[File]:
    files: list[File] = []
    level = [root]
    for _ in range(MAX_DEPTH + 1):
        entries = [entry for folder in level for entry in folder.iterdir() if not entry.name.startswith((".", "__MAC"))]
        files += [entry for entry in entries if entry.is_file()]
        level = [entry for entry in entries if entry.is_dir()]
        if len(files) + len(level) > MAX_FILES:
            raise InputError(f"{root} holds over {MAX_FILES:,} files. Give the folder that has the recordings.")
    return sorted(files, key=str)


def _format_of(table: Table) -> Format | None:
    """The format that most of the columns fit, so that its reader can say which are missing."""
    if table.has("trackId") and table.has("xCenter"):
        raise InputError(
            f"{table.file} is in the layout of inD, exiD or rounD (trackId, xCenter). Their junctions and ramps need "
            "a map, and only motorways can be used. Give highD, or a stretch of motorway as a plain track table."
        )
    share, best = max(((sum(map(table.has, f.columns)) / len(f.columns), f) for f in FORMATS), key=lambda pair: pair[0])
    if share > 0.5:
        return best
    if ngsim.text_layout(table):
        return NGSIM
    return HIGHD if re.fullmatch(r"\d+_tracks\.csv", table.file.name.lower()) else None


def _require_readable_size(file: File) -> None:
    size = file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{file} has {size / 2**30:.1f} GiB, and the limit is {MAX_FILE_BYTES // 2**30} GiB a file. "
            "Split it by time into several recordings."
        )


def _require_tracks_files(tables: list[Table]) -> None:
    names = {str(table.file).lower() for table in tables}
    for table in tables:
        tracks = re.sub(r"_(tracks|recording)meta\.csv$", "_tracks.csv", str(table.file), flags=re.IGNORECASE)
        if tracks.lower() not in names:
            raise InputError(f"{tracks} is missing, though {table.file.name} is there. Restore it, or remove both.")

"""The figures of `evaluate` as the paper's tables, in plain text."""

import math
from collections.abc import Mapping
from typing import Any

from corner_metadrive.campaign.summary import text_table

Columns = dict[str, tuple[str, str]]  # by figure: the heading and the format. "%" is a share shown in per cent.

REFERENCE: Columns = {
    "clips": ("Clips", "d"), "crps": ("CRPS\ns", ".4f"), "crps_3_5": ("3-5\nvehicles", ".4f"),
    "crps_6_8": ("6-8", ".4f"), "crps_9_up": ("9+", ".4f"), "pit_tail": ("PIT\ntail", ".3f"),
    "pit_tail_band": ("its\nband", ".3f"), "pit_max": ("PIT\nmax", ".3f"), "pit_max_band": ("its\nband", ".3f"),
    "cap_brier": ("Cap\nBrier", ".4f"),
}  # fmt: skip
CONTROL: Columns = {
    "requests": ("Requests", "d"), "met": ("Met\n%", "%"), "met_low": ("95 %\nfrom", "%"), "met_high": ("to", "%"),
    "met_continuous": ("Contin.\n%", "%"), "met_atom": ("Atom\n%", "%"), "met_single_path": ("One path\n%", "%"),
    "retried": ("Retried", "d"), "percentile_error": ("Percentile\nerror", ".5f"), "value_error": ("Error\ns", ".5f"),
}  # fmt: skip
GEOMETRY: Columns = {
    "background_overlap": ("Background\noverlap %", "%"), "ego_overlap": ("Ego\noverlap %", "%"),
    "road": ("Off the\nroad %", "%"), "road_new": ("Not so at\nthe start %", "%"),
    "reversing": ("Reversing\n%", "%"), "sliding": ("Sliding\n%", "%"),
}  # fmt: skip
REALISM: Columns = {
    "w1_speed": ("W1 speed\nm/s", ".3f"), "w1_ax": ("W1 ax\nm/s2", ".3f"), "w1_ay": ("W1 ay\nm/s2", ".3f"),
    "harsh_braking": ("Harsh\nbraking %", "%"), "implausible": ("Above\n8 m/s2 %", "%"),
}  # fmt: skip
PEAKS: Columns = {
    f"{who}_{what}{ratio}": ("over\nrecorded" if ratio else f"{who.title()}\n{unit}", ".2f")
    for who in ("ego", "witness")
    for what, unit in (("acceleration", "m/s2"), ("jerk", "m/s3"))
    for ratio in ("", "_ratio")
}
LANE_CHANGES: Columns = {"futures": ("Futures", "d")} | {
    f"{who}_{how}": (f"{who.title()}\n{how}", "d") for who in ("ego", "witness") for how in ("centre", "complete")
}
VARIETY: Columns = {
    "next_request": ("Next\nrequest", ".2f"),
    "first_to_last_request": ("First to last\nrequest", ".2f"),
    "other_draw": ("Another\ndraw", ".2f"),
}
TABLES = (
    ("Table 1: the PET reference. A perfect one stays within the band 19 times in 20", "reference", REFERENCE),
    ("Table 2: requests", "realization", CONTROL),
    ("Table 2, continued: futures with a fault", "realization", GEOMETRY),
    ("Table 3: what carries the request, on one noise path", "ablation", CONTROL),
    ("Table 4: realism", "realism", REALISM),
    ("Peak acceleration and jerk, 95th percentile, against recorded clips at a like percentile", "peaks", PEAKS),
    ("Table 5: TTC requests", "ttc", CONTROL),
    ("Table 8: lane changes", "lane_changes", LANE_CHANGES),
    ("How far apart futures end, in metres (RMS over vehicles)", "variety", VARIETY),
    ("Encounter and tail requests", "kinds", CONTROL),
)


def figures_table(rows: Mapping[str, Mapping[str, Any]], columns: Columns) -> str:
    def cell(value: float | None, form: str) -> str:
        if value is None or math.isnan(value):
            return "-"
        return f"{100 * value:.2f}" if form == "%" else format(value, form)

    lines = (
        [label, *(cell(row.get(name), form) for name, (_, form) in columns.items())] for label, row in rows.items()
    )
    return text_table(["", *(heading for heading, _ in columns.values())], lines)


def describe(figures: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> str:
    return "\n\n".join(
        f"{title}\n{figures_table(figures[name], columns) if figures[name] else 'No eligible histories.'}"
        for title, name, columns in TABLES
    )

"""The figures of `evaluate` as the paper's tables, in plain text."""

from collections.abc import Mapping
from typing import Any

from corner_metadrive.text_table import Looks, figures_table

REFERENCE: Looks = {
    "clips": ("Clips", "d"), "crps": ("CRPS\ns", ".4f"), "crps_3_5": ("3-5\nvehicles", ".4f"),
    "crps_6_8": ("6-8", ".4f"), "crps_9_up": ("9+", ".4f"), "pit_tail": ("PIT\ntail", ".3f"),
    "pit_tail_band": ("its\nband", ".3f"), "pit_max": ("PIT\nmax", ".3f"), "pit_max_band": ("its\nband", ".3f"),
    "cap_brier": ("Cap\nBrier", ".4f"),
}  # fmt: skip
CONTROL: Looks = {
    "requests": ("Requests", "d"), "met": ("Met\n%", ".2%"), "met_low": ("95 %\nfrom", ".2%"),
    "met_high": ("to", ".2%"), "met_continuous": ("Contin.\n%", ".2%"), "met_atom": ("Atom\n%", ".2%"),
    "met_single_path": ("One path\n%", ".2%"), "retried": ("Retried", "d"),
    "percentile_error": ("Percentile\nerror", ".5f"), "value_error": ("Error\ns", ".5f"),
}  # fmt: skip
GEOMETRY: Looks = {
    "background_overlap": ("Background\noverlap %", ".2%"), "ego_overlap": ("Ego\noverlap %", ".2%"),
    "road": ("Off the\nroad %", ".2%"), "road_new": ("Not so at\nthe start %", ".2%"),
    "reversing": ("Reversing\n%", ".2%"), "sliding": ("Sliding\n%", ".2%"),
}  # fmt: skip
REALISM: Looks = {
    "w1_speed": ("W1 speed\nm/s", ".3f"), "w1_ax": ("W1 ax\nm/s2", ".3f"), "w1_ay": ("W1 ay\nm/s2", ".3f"),
    "harsh_braking": ("Harsh\nbraking %", ".2%"), "implausible": ("Above\n8 m/s2 %", ".2%"),
}  # fmt: skip
PEAKS: Looks = {
    f"{who}_{what}{ratio}": ("over\nrecorded" if ratio else f"{who.title()}\n{unit}", ".2f")
    for who in ("ego", "witness")
    for what, unit in (("acceleration", "m/s2"), ("jerk", "m/s3"))
    for ratio in ("", "_ratio")
}
NATURALNESS: Looks = {"generated": ("Generated", "d"), "recorded": ("Recorded", "d"), "auc": ("AUC", ".2f")} | {
    f"{kind}{whose}": ("recorded\n%" if whose else f"{title}\n%", ".1%")
    for kind, title in (("ahead", "Witness ahead"), ("cut_in", "Cut-in"), ("ego_lane_change", "Ego changes lane"))
    for whose in ("", "_recorded")
}
LANE_CHANGES: Looks = {"futures": ("Futures", "d")} | {
    f"{who}_{how}": (f"{who.title()}\n{how}", "d") for who in ("ego", "witness") for how in ("centre", "complete")
}
VARIETY: Looks = {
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
    ("Told from recorded futures of a like percentile (an AUC of 0.5 is chance)", "naturalness", NATURALNESS),
    ("Table 5: TTC requests", "ttc", CONTROL),
    ("Table 8: lane changes", "lane_changes", LANE_CHANGES),
    ("How far apart futures end, in metres (RMS over vehicles)", "variety", VARIETY),
    ("Encounter and tail requests", "kinds", CONTROL),
)


def describe(figures: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> str:
    return "\n\n".join(
        f"{title}\n{figures_table(figures[name], columns) if figures[name] else 'No eligible histories.'}"
        for title, name, columns in TABLES
    )

"""The words that the report explains, in each section that uses them."""

import re

# How to find it, and what it means.
TERMS = {
    "p": (
        r"\bp ?=|[Rr]equested p\b",
        "The request. 0.9 asks for a future more critical than 90 % of those that would naturally follow the "
        "same history.",
    ),
    "percentile met": (
        r"(?<!no )[Pp]ercentile",
        "The share of natural futures that are less critical than the encounter that the planner had.",
    ),
    "history": (
        r"\bhistor",
        "The second of traffic that leads up to an episode. Histories of one cluster share vehicles.",
    ),
    "ego": (r"\b[Ee]go\b", "The vehicle that the planner drives."),
    "threat": (
        r"[Tt]hreat",
        "The vehicle that calls for the most braking. Its gap and speeds are those at the onset of its manoeuvre.",
    ),
    "demand": (
        r"[Dd]emand",
        "The weakest braking with which a fixed driver, who keeps the lane and reacts in 0.5 s, stays clear.",
    ),
    "rarity": (r"[Rr]arity|1 in \d", "One in so many moments of this traffic demands as much."),
    "severity": (r"[Ss]everity", "The speed of the impact, or that at which the ego left the road."),
    "PET": (
        r"\bPET\b",
        "Post-encroachment time: the least time between two vehicles being on the same spot, the shared point. 0 is "
        "contact, and 4 s no encounter.",
    ),
    "witness": (r"[Ww]itness|nearly hit", "The vehicle hit or most nearly hit: the one with the least PET."),
    "TTC": (r"\bTTC\b|\bTET\b", "Time to collision, if both vehicles held their speeds."),
    "rear TET": (r"\bTET\b", "Time exposed: the seconds for which a follower closes in with a TTC under 3 s."),
    "hard brake": (
        r"[Hh]ard brak",
        "Over 4 m/s². One at the takeover, in the planner's first 0.4 s, answers the history and not the future.",
    ),
    "at fault": (
        r"[Aa]t.fault",
        "By fixed rules: running into a vehicle is the ego's fault, and being hit from behind usually is not.",
    ),
    "avoidable": (
        r"[Aa]voidable|escape found",
        "A manoeuvre was found, an escape, that starts once the threat can be seen and touches nobody.",
    ),
    "careful driver": (
        r"[Cc]areful driver",
        "A model of a careful human after UN Regulation 157, who drives the same scenario and only brakes.",
    ),
    "margin": (
        r"\bmargin",
        "How much worse than the baseline a figure may get. Its whole interval must lie within that to pass, and "
        "beyond it to fail.",
    ),
}


def terms_in(text: str) -> dict[str, str]:
    return {term: meaning for term, (pattern, meaning) in TERMS.items() if re.search(pattern, text)}

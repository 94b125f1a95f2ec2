"""An episode in words: who did what, when the planner reacted, how it ended, and what the baseline did."""

import numpy as np

from corner_metadrive.render.footage import Footage
from corner_metadrive.risk.situation import DRIFT, side_of, size_of
from corner_metadrive.runs.situations import STANDING
from corner_metadrive.scene import DT, Floats, to_frames
from corner_metadrive.sim.fault import FAULT_RULES
from corner_metadrive.sim.outcome import careful_verdict, describe_collision
from corner_metadrive.sim.vehicle import ACCELERATION, SPEED

BRAKES = 1.0  # m/s²: less is no reaction
SWERVE, ALIKE_PLACE = 1.0, 0.2  # m
CHANGE, ALIKE_SPEED = 2.0, 0.5  # m/s
PAUSE = to_frames(0.4)  # that parts two spells of braking
MOST_SPELLS = 2


def story(footage: Footage, baseline: Footage | None, scripted: bool) -> list[str]:
    """A paragraph each on the scene, the planner, the ending and the baseline. `scripted`: the traffic is."""
    scene = [f"The ego starts at {footage.row['ego_speed']:.0f} m/s.", _threat(footage), _other_party(footage)]
    planner = [_first_sight(footage), f"The planner {_reaction(footage)}."]
    paragraphs = [scene, planner, _ending(footage, baseline, scripted)]
    if baseline is not None:
        ending = _baselines_ending(baseline, footage.witness)
        paragraphs.append([f"The baseline {_reaction(baseline)}.", ending, _parting(footage, baseline)])
    return [" ".join(filter(None, sentences)) for sentences in paragraphs]


def _threat(footage: Footage) -> str:
    row = footage.row
    if row["threat"] == "none":
        return "At that speed, nothing ahead calls for braking."
    vehicle, onset = row["threat_vehicle"], to_frames(row["threat_onset"])
    if onset >= footage.last:
        return f"The episode ends before the {row['threat_size']} that is its threat does anything."
    # As it was driven. The row has them against the scripted ego, which is somewhere else by then.
    closing = footage.motion[0, onset, 0] - footage.motion[vehicle, onset, 0]
    who = f"a {row['threat_size']} {_place(footage.poses[:, onset, 0], footage.scenario.sizes, vehicle)}"
    pace = f"{abs(closing):.0f} m/s {'slower' if closing > 0 else 'faster'}" if abs(closing) >= 0.5 else "as fast"
    when = f"At {row['threat_onset']:.1f} s" if row["threat_onset"] else "From the start"
    if row["threat"] == "cut_in":
        sideways = f"at up to {row['threat_sideways_speed']:.1f} m/s sideways"
        return f"{when}, {who} and {pace} cuts in from the {row['threat_side']}, {sideways}."
    if row["threat"] == "lead_brake":
        to = "a stop" if row["threat_lowest_speed"] < STANDING else f"{row['threat_lowest_speed']:.0f} m/s"
        return f"{when}, {who} and {pace} brakes at up to {row['threat_braking']:.1f} m/s², down to {to}."
    doing = "stands" if row["threat_speed"] < STANDING else f"drives at {row['threat_speed']:.0f} m/s"
    return f"{who.capitalize()} {doing}{', behind another vehicle' * row['threat_covered']}."


def _other_party(footage: Footage) -> str:
    """The vehicle in contact, or the witness, unless it has been told of as the threat."""
    vehicle, scenario = footage.witness, footage.scenario
    is_the_threat = vehicle == footage.row["threat_vehicle"]
    if vehicle is None or (is_the_threat and to_frames(footage.row["threat_onset"]) < footage.last):
        return ""
    place, side = _place(scenario.positions[:, 0, 0], scenario.sizes, vehicle), side_of(scenario.positions, vehicle)
    place += f" on the {side}" * (side in ("left", "right"))
    who = "The vehicle in contact" if footage.collided else "The witness"
    speed = footage.motion[vehicle, 0, 0]
    told = f"{who} is a {size_of(*scenario.sizes[vehicle])} that starts {place}, at {speed:.0f} m/s"
    moves = _sideways(footage.poses[vehicle, :, 1])
    return f"{told}, and {moves}." if moves else f"{told}."


def _place(x: Floats, sizes: Floats, vehicle: int) -> str:
    gap = abs(x[vehicle] - x[0]) - (sizes[0, 0] + sizes[vehicle, 0]) / 2
    return f"{gap:.0f} m {'ahead' if x[vehicle] > x[0] else 'behind'}" if gap > 0 else "alongside"


def _first_sight(footage: Footage) -> str:
    if footage.sightings is None or footage.witness is None:
        return ""
    seen = ~np.isnan(footage.sightings[footage.witness, :, 0])
    if seen[0]:
        return ""
    return f"The sensors first show it at {seen.argmax() * DT:.1f} s." if seen.any() else "The sensors never show it."


def _reaction(footage: Footage) -> str:
    swerve = _sideways(footage.track[:, 1]) or f"stays within {SWERVE:g} m of its line"
    speeds = footage.track[:, SPEED]
    speeds_up = speeds.max() - speeds[0] > CHANGE
    faster = f"speeds up to {speeds.max():.0f} m/s by {speeds.argmax() * DT:.1f} s, and " if speeds_up else ""
    return f"{_braking(footage)}. It {faster}{swerve}"


def _braking(footage: Footage) -> str:
    """Its hardest spells of braking. Where the commands are stored, they say when each began."""
    ego = footage.track
    done = -ego[1:, ACCELERATION]
    asked = done if footage.view is None else -footage.view.commands[:, 0]
    asked = asked * (ego[1:, SPEED] > 0)  # a vehicle that stands cannot do as it is asked
    if not len(braking := np.flatnonzero(asked >= BRAKES)):
        slows = ego[0, SPEED] - ego[:, SPEED].min() > CHANGE
        return f"slows gently to {ego[:, SPEED].min():.0f} m/s" if slows else f"never brakes at {BRAKES:g} m/s² or more"
    spells = np.split(braking, np.flatnonzero(np.diff(braking) > PAUSE) + 1)
    hardest = sorted(spells, key=lambda frames: -asked[frames].max())[:MOST_SPELLS]
    told, onset = [], footage.row["threat_onset"]
    for frames in sorted(hardest, key=lambda frames: frames[0]):
        began, ended, peak = frames[0] * DT, (frames[-1] + 1) * DT, asked[frames].max()
        when = f"from {began:.1f} s" if began else "from the start"
        if onset and began >= onset:
            when, onset = f"{when} ({began - onset:.1f} s after the threat's onset)", None
        until = "" if frames[-1] == len(asked) - 1 else f" to {ended:.1f} s"
        given = max(done[frames[0] : frames[-1] + PAUSE].max(), 0.0)
        short = peak > given + 0.1
        how = f"asking for {peak:.3g} m/s² and getting {given:.1f}" if short else f"at up to {peak:.1f} m/s²"
        told.append(f"{when}{until}, {how}")
    return f"brakes {'; and '.join(told)}{', among lesser spells' * (len(spells) > MOST_SPELLS)}"


def _sideways(y: Floats) -> str:
    left = y - y[0]
    furthest = int(np.abs(left).argmax())
    if abs(left[furthest]) < SWERVE:
        return ""
    speeds = np.sign(left[furthest]) * np.diff(left[: furthest + 1]) / DT
    began = (np.flatnonzero(speeds[: speeds.argmax()] < min(DRIFT, speeds.max() / 2)).max(initial=-1) + 1) * DT
    when = f"from {began:.1f} s" if began else "from the start"
    return f"moves {abs(left[furthest]):.1f} m to the {'left' if left[furthest] > 0 else 'right'} {when}"


def _parting(footage: Footage, baseline: Footage) -> str:
    frames = min(footage.last, baseline.last) + 1
    apart = np.abs(footage.track[:frames] - baseline.track[:frames])
    differs = (
        (apart[:, ACCELERATION] > BRAKES) | (apart[:, SPEED] > ALIKE_SPEED) | (apart[:, :2] > ALIKE_PLACE).any(axis=1)
    )
    if not differs.any():
        return f"The two drive alike, to within {ALIKE_PLACE:g} m."
    return f"The two drive alike until {differs.argmax() * DT:.1f} s." * bool(differs.argmax() > PAUSE)


def _ending(footage: Footage, baseline: Footage | None, scripted: bool) -> list[str]:
    row = footage.row
    if not footage.collided:
        return [f"The ego {_without_contact(footage, footage.witness)}."]
    fault = f"The ego is {'at' if row['at_fault'] else 'not at'} fault: {FAULT_RULES[row['fault_rule']]}."
    got_through = baseline is not None and not baseline.ending
    return [
        f"At {row['contact_time']:.1f} s there is a {describe_collision(row)}.",
        fault,
        "A scripted follower cannot brake for it." * (scripted and row["rear_collision"]),
        f"It was avoidable: {row['escape']}." if row["escape"] else "No escape was found." * (not got_through),
        f"{careful_verdict(row).capitalize()}.",
    ]


def _baselines_ending(baseline: Footage, vehicle: int | None) -> str:
    if baseline.collided:
        return f"At {baseline.row['contact_time']:.1f} s it has a {describe_collision(baseline.row)}."
    return f"It {_without_contact(baseline, vehicle)}."


def _without_contact(footage: Footage, vehicle: int | None) -> str:
    if footage.row["off_road"]:
        return f"leaves the road at {footage.last * DT:.1f} s, at {footage.row['severity']:.0f} m/s"
    least = footage.row["min_gap"]
    told = f"gets through, with {least:.1f} m to spare"
    if vehicle and (to_it := footage.gap_to(vehicle).min()) > least + 0.1:
        return f"{told} from a third vehicle, and {to_it:.1f} m from the blue one"
    return told

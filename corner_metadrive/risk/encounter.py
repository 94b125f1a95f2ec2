"""What kind of encounter sets the minimum PET (paper section 5.9)."""

import numpy as np

from corner_metadrive.risk.conditions import SPAN
from corner_metadrive.risk.pet import Pet, position_at
from corner_metadrive.scene import DT, Floats, Road, to_frames

ENCOUNTERS = ("cut_in", "lead_brake", "follower")  # those that can be requested
SIDEWAYS = 0.5  # m towards the other vehicle: less is wander within the lane
BRAKE_FRAMES = to_frames(1.6)  # a leader brakes when, within this time,
BRAKE_DROP = 3.0  # it loses this many m/s


def encounter_type(positions: Floats, sizes: Floats, road: Road, pet: Pet) -> str:
    """One of none, leader, follower, cut_in, cut_in_behind, ego_lane_change and other."""
    if pet.witness is None or pet.ego_time is None or pet.witness_time is None:
        return "none"
    ego, witness = position_at(positions[0], pet.ego_time), position_at(positions[pet.witness], pet.witness_time)
    ego_start, witness_start = positions[0, 0, 1], positions[pet.witness, 0, 1]
    ego_lane, witness_lane, met_lane = road.lane_of([ego_start, witness_start, ego[1]])
    witness_first = pet.witness_time < pet.ego_time if pet.value > 0 else witness[0] > ego[0]
    if ego_lane == witness_lane:
        return "ego_lane_change" if met_lane != ego_lane else "leader" if witness_first else "follower"
    side = np.sign(witness_start - ego_start)
    ego_move, witness_move = side * (ego[1] - ego_start), side * (witness_start - witness[1])
    if max(ego_move, witness_move) < SIDEWAYS:
        return "other"
    return "ego_lane_change" if ego_move > witness_move else "cut_in" if witness_first else "cut_in_behind"


def gives_encounter(encounter: str, positions: Floats, sizes: Floats, road: Road, pet: Pet) -> bool:
    """Whether the minimum PET is set by the requested kind. A lead brake must be over when the ego gets there."""
    kind = encounter_type(positions, sizes, road, pet)
    if encounter != "lead_brake" or kind != "leader":
        return kind == encounter
    return brakes(positions[pet.witness, : int((pet.ego_time or 0.0) / DT) + 1, 0])


def brakes(x: Floats) -> bool:
    """Whether a vehicle that drives this far along the road, frame by frame, counts as a braking leader."""
    speeds = (x[SPAN:] - x[:-SPAN]) / (SPAN * DT)
    return bool((speeds[:-BRAKE_FRAMES] - speeds[BRAKE_FRAMES:] >= BRAKE_DROP).any())

"""The smallest useful planner: a function of the observation.

corner sweep --planner planners/follow.py:drive
"""


def drive(obs, time_gap=1.2):
    x, y, speed, _, heading, length, width = obs["ego"]
    edges = obs["lane_edges"][: obs["lanes"] + 1]
    to_centre = min((edges[:-1] + edges[1:]) / 2 - y, key=abs)
    acceleration = 0.5 * (obs["desired_speed"] - speed)
    for ox, oy, ospeed, _, _, olength, owidth in obs["others"][obs["valid"]]:
        if ox > x and abs(oy - y) < (width + owidth) / 2 + 0.5:
            gap = ox - x - (length + olength) / 2
            acceleration = min(acceleration, 0.1 * (gap - 2 - time_gap * speed) + 0.8 * (ospeed - speed))
    return acceleration, 0.002 * to_centre - 0.15 * heading  # m/s², and the front wheels' angle in rad
